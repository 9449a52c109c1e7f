import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import { authorize } from "../../model/permissions.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import type { Services } from "../../services.ts";
import { readGeoJson } from "../boundary/geojson.ts";
import { areaKm2 } from "../boundary/geometry.ts";
import { type Boundary, boundaryFromTrips, measureBoundary } from "../boundary/measure.ts";
import type { Market } from "../market.ts";
import { saveBoundary } from "../tables/boundaries.ts";
import { findMarket } from "./find.ts";

export interface BoundaryChange {
  market: Market;
  boundary: Boundary;
}

/** Derives the boundary from all stored trips, in place of the present one, even if that was uploaded. */
export async function recomputeBoundary(
  services: Services,
  actor: Actor,
  typed: string,
): Promise<BoundaryChange> {
  authorize(services.project.settings, actor, { kind: "partitions" });
  const market = await findMarket(services.db, typed);
  const boundary = await boundaryFromTrips(services.db, market.id, services.clock.now());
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
  authorize(services.project.settings, actor, { kind: "partitions" });
  const market = await findMarket(services.db, typed);
  const { withoutOverlaps } = await import("../boundary/overlaps.ts");
  const geometry = withoutOverlaps(readGeoJson(geoJson));
  if (areaKm2(geometry) === 0) throw new Refusal("invalid", "The shape in the file has no area.");
  const updatedAt = services.clock.now();
  const boundary = await measureBoundary(services.db, market.id, { geometry, source: "uploaded", updatedAt });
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
    await saveBoundary(tx, market.id, boundary);
    await recordAudit(tx, [
      { at: updatedAt, actor, action, subject: `market:${market.key}`, detail: { areaKm2, coverage } },
    ]);
  });
  return change;
}
