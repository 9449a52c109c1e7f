import { detailsAsText } from "../../../blocks/markets/detail-inputs.ts";
import type { Actor } from "../../model/permissions.ts";
import { editedFields, type Seen } from "../../model/edits.ts";
import { Refusal } from "../../model/errors.ts";
import { editPartitions } from "../../scheduler/index.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import type { Services } from "../../services.ts";
import { readGeoJson } from "../boundary/geojson.ts";
import { areaKm2 } from "../boundary/geometry.ts";
import { type Boundary, boundaryFromTrips, measureBoundary } from "../boundary/measure.ts";
import { detailChanges } from "../changes.ts";
import { refuseFields } from "../city-request.ts";
import { type Problems, readDetails } from "../details.ts";
import { type Market, MARKET_SET, partitionValues } from "../market.ts";
import { lockMarket, saveBoundary, saveMarket } from "../tables/markets.ts";
import { latestTripEnds } from "../tables/records.ts";
import { contradictions } from "../whereabouts.ts";
import { findMarket, marketToChange } from "./read.ts";

/** Changes a market's zone, warehouses, deployment spots, shifts or vans. Its pipelines follow from their next slot. */
export async function editMarket(
  services: Services,
  actor: Actor,
  typed: string,
  fields: Record<string, unknown>,
  /** What the form was opened with. */
  seen?: Seen,
): Promise<{ market: Market; changes: string[] }> {
  const { key } = await marketToChange(services, actor, typed);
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

interface BoundaryChange {
  market: Market;
  boundary: Boundary;
}

/** Derives the boundary from all stored trips, in place of the present one, even if that was uploaded. */
export async function recomputeBoundary(
  services: Services,
  actor: Actor,
  typed: string,
): Promise<BoundaryChange> {
  const market = await marketToChange(services, actor, typed);
  const boundary = await boundaryFromTrips(services.db, market, services.clock.now());
  if (!boundary)
    throw new Refusal(
      "invalid",
      `${market.name} has too few trips to derive a boundary from. You can upload one instead.`,
    );
  return store(services, actor, { market, boundary }, "recompute-boundary");
}

export async function uploadBoundary(
  services: Services,
  actor: Actor,
  typed: string,
  geoJson: Uint8Array,
): Promise<BoundaryChange> {
  const market = await marketToChange(services, actor, typed);
  const { withoutOverlaps } = await import("../boundary/overlaps.ts");
  const geometry = withoutOverlaps(readGeoJson(geoJson));
  if (areaKm2(geometry) === 0) throw new Refusal("invalid", "The shape in the file has no area.");
  const updatedAt = services.clock.now();
  const boundary = await measureBoundary(services.db, market.id, {
    geometry,
    source: "uploaded",
    provisional: false,
    updatedAt,
  });
  if (boundary.coverage === 0)
    throw new Refusal(
      "invalid",
      `That area is ${boundary.place} and holds none of ${market.name}'s trips. Is it the right city, with longitude before latitude?`,
    );
  return store(services, actor, { market, boundary }, "upload-boundary");
}

async function store(
  { db }: Services,
  actor: Actor,
  change: BoundaryChange,
  action: string,
): Promise<BoundaryChange> {
  const { market, boundary } = change;
  const { areaKm2, coverage, updatedAt } = boundary;
  await db.transaction(async (tx) => {
    await saveBoundary(tx, market.id, boundary, { byPerson: true });
    await recordAudit(tx, [
      { at: updatedAt, actor, action, subject: `market:${market.key}`, detail: { areaKm2, coverage } },
    ]);
  });
  return change;
}
