import { runInNewContext } from "node:vm";
import clipping from "polygon-clipping";
import { Refusal } from "../../model/errors.ts";
import { areaKm2, type MultiPolygon } from "./geometry.ts";

/** Hundreds of zones that all cross each other would hold the process up for minutes. */
const MERGE_WITHIN_MS = 5_000;

/** Zones that overlap are merged, so that shared ground counts once. A shape without overlaps stays as it was given. */
export function withoutOverlaps(given: MultiPolygon): MultiPolygon {
  if (given.coordinates.length === 1) return given;
  let merged: MultiPolygon;
  try {
    const union = (): unknown => clipping.union(given.coordinates);
    merged = {
      type: "MultiPolygon",
      coordinates: runInNewContext("union()", { union }, { timeout: MERGE_WITHIN_MS }),
    };
  } catch {
    throw new Refusal(
      "invalid",
      "The zones in the file are too intricate to merge. Dissolve them into one shape first.",
    );
  }
  return Math.abs(areaKm2(given) - areaKm2(merged)) < 1e-4 ? given : merged;
}
