// Derives the boundaries of generated cities as their histories grow, and scores each on trips that it has not seen.
//   npx tsx bench/boundary.ts [tuning | held-out] [trips...]
import { type Random, seededRandom } from "../sandbox/mds/activity.ts";
import { deriveBoundary } from "../src/markets/boundary/derive.ts";
import { areaKm2, containsTest, type Spot } from "../src/markets/boundary/geometry.ts";
import type { Point } from "../src/markets/places.ts";
import { SQUARES_PER_DEGREE } from "../src/markets/tables/records.ts";
import type { City } from "./boundary/city.ts";
import { coastCity, dockedMetro, dockedValley, gridCity } from "./boundary/held-out-cities.ts";
import { docked, dockless } from "./boundary/tuning-cities.ts";

const SETS: Record<string, Record<string, (name: string, layout: Random) => City>> = {
  tuning: { docked, dockless },
  "held-out": { coastCity, dockedMetro, dockedValley, gridCity },
};
const [set = "held-out", ...given] = process.argv.slice(2);
const sizes = given.length > 0 ? given.map(Number) : [500, 5_000, 24_999, 25_000, 500_000, 5_000_000];
const SCORED_TRIPS = 10_000;

/** Counts an end in its square, as the query that loads stored trips does. */
function add(squares: Map<number, Spot>, { lat, lng }: Point): void {
  const [y, x] = [Math.round(lat * SQUARES_PER_DEGREE), Math.round(lng * SQUARES_PER_DEGREE)];
  const square = squares.get(y * 1e6 + x);
  if (square) square.count++;
  else squares.set(y * 1e6 + x, { lat: y / SQUARES_PER_DEGREE, lng: x / SQUARES_PER_DEGREE, count: 1 });
}

const results = [];
for (const [kind, make] of Object.entries(SETS[set]!)) {
  const city = make(kind, seededRandom(`${kind} layout`));
  const random = seededRandom(`${kind} trips`);
  const unseen = Array.from({ length: SCORED_TRIPS }, () => city.trip(random)).flat();
  const strays = Array.from({ length: SCORED_TRIPS }, () => city.stray(random)).flat();
  const squares = new Map<number, Spot>();
  let made = 0;
  for (const trips of sizes) {
    for (; made < trips; made++)
      for (const end of random() < city.strayShare ? city.stray(random) : city.trip(random))
        add(squares, end);
    const boundary = deriveBoundary([...squares.values()])!;
    const contains = containsTest(boundary);
    const percent = (ends: Point[]): number =>
      Number(((100 * ends.filter(contains).length) / ends.length).toFixed(2));
    results.push({
      kind,
      trips,
      areaKm2: Number(areaKm2(boundary).toFixed(1)),
      parts: boundary.coordinates.length,
      endsInside: percent(unseen),
      straysInside: percent(strays),
      stationsInside: `${city.stations.filter(contains).length}/${city.stations.length}`,
    });
  }
}
console.table(results);
