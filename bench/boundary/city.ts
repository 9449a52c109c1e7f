import type { Point } from "../../src/markets/places.ts";
import type { Random } from "../../sandbox/mds/activity.ts";

export type Trip = [start: Point, end: Point];

/** A generated city. Its layout is fixed, so that a longer history has more trips from the same places. */
export interface City {
  stations: Point[];
  trip(random: Random): Trip;
  strayShare: number;
  /** A trip that no boundary should hold. */
  stray(random: Random): Trip;
}
