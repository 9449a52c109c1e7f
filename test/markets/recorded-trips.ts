import { parse } from "csv-parse/sync";
import { type SampleTrip, uuidSeries } from "../../sandbox/mds/activity.ts";
import { hourOf } from "../../src/markets/mds/hours.ts";
import { DAY, HOUR } from "../../src/model/clock.ts";
import { groupedBy } from "../../src/model/group-by.ts";

const ASSUMED_DURATION_MS = 600_000;

const COLUMNS = ["time", "start_lat", "start_lng", "end_lat", "end_lng"];

/** Reads real trips, and moves them by whole days so that the last one ended about a day before `now` at most. */
export function recordedTripsByHour(csv: string, now: Date): Map<number, SampleTrip[]> {
  const uuid = uuidSeries("recorded trips");
  const rows = parse<Record<string, string>>(csv, {
    columns: true,
    bom: true,
    skip_empty_lines: true,
    trim: true,
  });
  const trips = rows.map((row, index): SampleTrip => {
    const values = COLUMNS.map((column) => (column === "time" ? Date.parse : Number)(row[column] || "none"));
    if (values.some(Number.isNaN))
      throw new Error(`Trip ${index + 1} of the CSV needs ${COLUMNS.join(", ")}.`);
    const [startTime, lat, lng, endLat, endLng] = values as [number, number, number, number, number];
    const endTime = startTime + ASSUMED_DURATION_MS;
    return {
      id: uuid(index),
      vehicle: index,
      startTime,
      endTime,
      start: { lat, lng },
      end: { lat: endLat, lng: endLng },
    };
  });
  const lastEnd = trips.reduce((latest, { endTime }) => Math.max(latest, endTime), 0);
  const shift = Math.floor((hourOf(now) - HOUR - lastEnd) / DAY) * DAY;
  for (const trip of trips) {
    trip.startTime += shift;
    trip.endTime += shift;
  }
  return groupedBy(trips, (trip) => hourOf(trip.endTime));
}
