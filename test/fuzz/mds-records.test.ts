import fc from "fast-check";
import { expect, test } from "vitest";
import { readHourRecords } from "../../src/markets/mds/hour-records.ts";
import { MDS_VERSIONS, RECORD_KINDS } from "../../src/markets/mds/versions.ts";
import { eventsOf, generateTrips } from "../../sandbox/mds/activity.ts";
import { eventRecord, tripRecord } from "../../sandbox/mds/wire.ts";

const hour = Date.parse("2027-03-05T14:00:00Z");
const trips = generateTrips("louisville", hour, 4);

const odd = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(null, "", "NaN", "1e999", "\0", "\ud800", -1, 1e308, 2 ** 53, hour / 1000, [], [[]], {
    toString: 1,
  }),
);

function placesIn(value: unknown): [holder: object, key: string][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => [
    [value, key] as [object, string],
    ...placesIn(inner),
  ]);
}

/** What Postgres would refuse, and with it the whole hour. */
function unstorable(value: unknown): boolean {
  if (typeof value === "number") return !Number.isFinite(value) || Math.abs(value) > 8.64e15;
  if (typeof value === "string") return value.includes("\0");
  return typeof value === "object" && value !== null && Object.values(value).some(unstorable);
}

test("however a feed mangles its records, each is kept in a storable form or counted, and none throws", () => {
  const damage = fc.array(fc.tuple(fc.nat(), odd), { minLength: 1, maxLength: 12 });
  fc.assert(
    fc.property(
      fc.constantFrom(...RECORD_KINDS),
      fc.constantFrom(...MDS_VERSIONS),
      damage,
      (kind, version, edits) => {
        const sound =
          kind === "trips"
            ? trips.map((trip) => tripRecord(trip, version))
            : eventsOf(trips).map((event) => eventRecord(event, version));
        const raws: unknown[] = JSON.parse(JSON.stringify(sound));
        const places = placesIn(raws);
        for (const [at, value] of edits) Reflect.set(...places[at % places.length], value);

        const { records, rejected, deviations } = readHourRecords(kind, raws, hour, {
          lat: 38.2,
          lng: -85.7,
        });
        expect(records.length + rejected + (deviations.duplicate ?? 0)).toBe(raws.length);
        expect(rejected).toBeLessThanOrEqual(edits.length);
        expect(records.filter(unstorable)).toEqual([]);
      },
    ),
    { seed: 8, numRuns: 2000 },
  );
});
