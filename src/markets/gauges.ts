import { pauseAt } from "../model/pause.ts";
import { type GaugeSource, secondsSince } from "../reports/metrics/gauges.ts";

/** How long ago each market that is not paused was last synced. */
export const staleness: GaugeSource = async ({ db, engine }, now) => {
  const catalog = await engine.catalog();
  const rows = await db.query<{ market: string; since: Date }>(
    `select key as market, coalesce(synced_at, partitions.created_at) as since
     from markets join partitions using (key) where set = 'market' and retired_at is null`,
  );
  return rows
    .filter(({ market }) => !pauseAt(catalog, { pipeline: "mds-sync", partition: market }, now))
    .map(({ market, since }) => ["market.staleness", secondsSince(since, now), { market }]);
};
