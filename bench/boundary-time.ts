// Derives boundaries of generated cities in which one trip in a hundred is a stray, from trips stored in Postgres.
//   npx tsx bench/boundary.ts [trips...]
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { from as copyFrom } from "pg-copy-streams";
import { containsTest } from "../src/markets/boundary/geometry.ts";
import { boundaryFromTrips } from "../src/markets/boundary/store.ts";
import { moved, type Point } from "../src/markets/places.ts";
import { districtsOf, seededRandom, uuidSeries } from "../src/sandbox/mds/activity.ts";
import { peakMemoryMb, withSignalbox } from "./market-rig.ts";

const sizes =
  process.argv.length > 2 ? process.argv.slice(2).map(Number) : [500, 5_000, 50_000, 500_000, 5_000_000];

interface GeneratedTrip {
  start: Point;
  end: Point;
  stray: boolean;
}

/** Districts fade out like a bell curve, so no edge gives the answer away. Strays lie 14 to 44 km from the centre. */
function* tripsOf(count: number): Generator<GeneratedTrip> {
  const random = seededRandom(`trips ${count}`);
  const districts = districtsOf(`city ${count}`);
  const bearing = (): number => random() * 2 * Math.PI;
  for (let index = 0; index < count; index++) {
    if (index % 100 === 0) {
      const start = moved(districts[0]!.centre, 14 + 30 * Math.sqrt(random()), bearing());
      yield { start, end: moved(start, random(), bearing()), stray: true };
      continue;
    }
    const { centre, radiusKm } = districts[Math.floor(random() ** 1.5 * districts.length)]!;
    const point = (): Point => moved(centre, 0.7 * radiusKm * Math.sqrt(-2 * Math.log(random())), bearing());
    yield { start: point(), end: point(), stray: false };
  }
}

function* rowsOf(count: number): Generator<string> {
  const uuid = uuidSeries("bench");
  let rows = "";
  let index = 0;
  for (const { start, end } of tripsOf(count)) {
    rows += `${count}\t${uuid(index++)}\tepoch\tepoch\t-\t${start.lat}\t${start.lng}\t${end.lat}\t${end.lng}\n`;
    if (index % 1000 > 0 && index < count) continue;
    yield rows;
    rows = "";
  }
}

await withSignalbox(async ({ db, clock }) => {
  const results = [];
  for (const trips of sizes) {
    const copy = copyFrom(
      "copy mds_trips (market_id, key, hour, at, trip_id, start_lat, start_lng, end_lat, end_lng) from stdin",
    );
    await db.transaction((tx) => pipeline(Readable.from(rowsOf(trips)), tx.client.query(copy)));
    const started = performance.now();
    const boundary = (await boundaryFromTrips(db, trips, clock.now()))!;
    const seconds = Number(((performance.now() - started) / 1000).toFixed(2));

    const contains = containsTest(boundary.geometry);
    const tally = { real: 0, covered: 0, strays: 0, straysInside: 0 };
    for (const { start, end, stray } of tripsOf(trips)) {
      tally[stray ? "strays" : "real"]++;
      if (stray && (contains(start) || contains(end))) tally.straysInside++;
      if (!stray && contains(start) && contains(end)) tally.covered++;
    }
    const { strays, straysInside } = tally;
    const coveredPercent = Number(((100 * tally.covered) / tally.real).toFixed(2));
    results.push({
      trips,
      coveredPercent,
      strays,
      straysInside,
      areaKm2: Math.round(boundary.areaKm2),
      parts: boundary.parts,
      seconds,
      peakMemoryMb: peakMemoryMb(),
    });
  }
  console.table(results);
});
