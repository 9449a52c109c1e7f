import clipping from "polygon-clipping";
import { Refusal } from "../../model/errors.ts";
import { areaKm2, type MultiPolygon } from "./geometry.ts";

/** Zones that overlap are merged, so that shared ground counts once. A shape without overlaps stays as it was given. */
export function withoutOverlaps(given: MultiPolygon): MultiPolygon {
  if (given.coordinates.length === 1) return given;
  let merged: MultiPolygon;
  try {
    merged = { type: "MultiPolygon", coordinates: clipping.union(given.coordinates) };
  } catch {
    throw new Refusal(
      "invalid",
      "The zones in the file could not be merged. Dissolve them into one shape first.",
    );
  }
  return Math.abs(areaKm2(given) - areaKm2(merged)) < 1e-4 ? given : merged;
}
