// Times deriving the boundary of a generated city from trips stored in Postgres.
//   npx tsx bench/boundary-time.ts [trips...]
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { from as copyFrom } from "pg-copy-streams";
import { seededRandom, uuidSeries } from "../sandbox/mds/activity.ts";
import { boundaryFromTrips } from "../src/markets/boundary/measure.ts";
import { dockless } from "./boundary/tuning-cities.ts";
import { peakMemoryMb, withSignalbox } from "./market-rig.ts";

const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [50_000, 500_000, 5_000_000];

function* rowsOf(count: number): Generator<string> {
  const uuid = uuidSeries("bench");
  let rows = "";
  const [city, random] = [dockless("city"), seededRandom("trips")];
  for (let index = 1; index <= count; index++) {
    const [start, end] = random() < city.strayShare ? city.stray(random) : city.trip(random);
    rows += `${count}\t${uuid(index)}\tepoch\tepoch\t-\t${start.lat}\t${start.lng}\t${end.lat}\t${end.lng}\n`;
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
    const boundary = (await boundaryFromTrips(
      db,
      { id: trips, historyFrom: new Date(0), readUntil: clock.now() },
      clock.now(),
    ))!;
    const seconds = Number(((performance.now() - started) / 1000).toFixed(2));
    results.push({ trips, coverage: boundary.coverage, seconds, peakMemoryMb: peakMemoryMb() });
  }
  console.table(results);
});
