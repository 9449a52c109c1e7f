import { detailsAsText } from "../../../blocks/markets/detail-inputs.ts";
import type { Actor } from "../../model/actor.ts";
import { editedFields, type Seen } from "../../model/edits.ts";
import { authorize } from "../../model/permissions.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import type { Services } from "../../services.ts";
import { detailChanges } from "../changes.ts";
import { type Problems, readDetails } from "../details.ts";
import { type Market, MARKET_SET, partitionValues } from "../market.ts";
import { lockMarket, saveMarket } from "../tables/markets.ts";
import { latestTripEnds } from "../tables/records.ts";
import { contradictions } from "../whereabouts.ts";
import { findMarket } from "./find.ts";
import { refuseFields } from "./onboard.ts";
import { editPartitions } from "../../scheduler/index.ts";

export interface MarketEdit {
  market: string;
  fields: Record<string, unknown>;
  /** What the form was opened with. */
  seen?: Seen | undefined;
}

/** Changes a market's zone, warehouses, deployment spots, shifts or vans. Its pipelines follow from their next slot. */
export async function editMarket(
  services: Services,
  actor: Actor,
  { market: typed, fields, seen }: MarketEdit,
): Promise<{ market: Market; changes: string[] }> {
  authorize(services.project.settings, actor, { kind: "partitions" });
  const { key } = await findMarket(services.db, typed);
  return editPartitions(services, async ({ tx, now, catalog, save }) => {
    const before = (await lockMarket(tx, key)) ?? (await findMarket(tx, key));
    const edited = editedFields(fields, seen, detailsAsText(before));
    // The zone and the places are judged together, whichever of them changes.
    const { timezone, warehouses, deploymentSpots } = before;
    const moves = (edited.timezone ?? edited.warehouses ?? edited.deploymentSpots) !== undefined;
    const problems: Problems = {};
    const details = readDetails(
      { ...(moves && { warehouses, deploymentSpots }), ...edited, timezone: edited.timezone ?? timezone },
      problems,
    );
    const misplaced = moves && contradictions(await latestTripEnds(tx, before.id), { ...before, ...details });
    // An edit cannot change the URL, so what would be blamed on it is the zone's fault.
    if (misplaced) throw refuseFields(misplaced.mdsUrl ? { timezone: misplaced.mdsUrl } : misplaced);
    if (Object.keys(problems).length > 0) throw refuseFields(problems);
    const changes = detailChanges(before, details);
    if (changes.length === 0) return { market: before, changes };

    const market = await saveMarket(tx, { ...before, ...details });
    if (!market.unfinished && catalog.partition(MARKET_SET, key))
      await save(MARKET_SET, key, { timezone: market.timezone, values: partitionValues(market) });
    await recordAudit(tx, [
      { at: now, actor, action: "edit-market", subject: `market:${key}`, detail: { changes } },
    ]);
    return { market, changes };
  });
}
