import { pauseAt } from "../model/pause.ts";
import { type GaugeSource, secondsSince } from "../reports/metrics/gauges.ts";
import { lastSyncs } from "./tables/markets.ts";

/** How long ago each market that is not paused was last synced. */
export const staleness: GaugeSource = async ({ db, engine }, now) => {
  const catalog = await engine.catalog();
  const rows = await lastSyncs(db);
  return rows
    .filter(({ market }) => !pauseAt(catalog, { pipeline: "mds-sync", partition: market }, now))
    .map(({ market, since }) => ["market.staleness", secondsSince(since, now), { market }]);
};
