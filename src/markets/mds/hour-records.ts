import type { Point } from "../places.ts";
import type { FieldContext, Repair } from "./fields.ts";
import { HOUR } from "../../model/clock.ts";
import {
  type RawRecord,
  readEvent,
  readTrip,
  type Rejection,
  type Trip,
  type VehicleEvent,
} from "./records.ts";
import type { RecordKind } from "./versions.ts";

export type Deviation = Repair | Rejection;
export type DeviationCounts = Partial<Record<Deviation, number>>;

export interface HourRecords {
  /** No two have the same key. */
  records: (Trip | VehicleEvent)[];
  rejected: number;
  /** How many records showed each deviation. */
  deviations: DeviationCounts;
  /** Enough to find the first few rejected records in the operator's reply. */
  examples: { position: number; reason: Rejection }[];
}

/** Some operators file a record under the hour it started or was published. Further off, the hour was ignored. */
const OTHER_HOUR_TOLERANCE_MS = 24 * HOUR;
const MAX_EXAMPLES = 5;

/** Every record in a reply ends up stored, merged with its duplicate, or counted as rejected. */
export function readHourRecords(
  kind: RecordKind,
  raws: unknown[],
  hour: number,
  centre: Point | null,
): HourRecords {
  const read = kind === "trips" ? readTrip : readEvent;
  const byKey = new Map<string, Trip | VehicleEvent>();
  const result: HourRecords = { records: [], rejected: 0, deviations: {}, examples: [] };
  const count = (deviation: Deviation): void => {
    result.deviations[deviation] = (result.deviations[deviation] ?? 0) + 1;
  };
  const repairs = new Set<Repair>();
  const context: FieldContext = { centre, note: (repair) => void repairs.add(repair) };

  for (const [index, raw] of raws.entries()) {
    if (repairs.size > 0) repairs.clear();
    let record = typeof raw === "object" && raw !== null ? read(raw as RawRecord, context) : "not_a_record";
    if (typeof record !== "string" && Math.abs(record.time - hour) > OTHER_HOUR_TOLERANCE_MS)
      record = "wrong_hour";
    if (typeof record === "string") {
      result.rejected++;
      count(record);
      if (result.examples.length < MAX_EXAMPLES)
        result.examples.push({ position: index + 1, reason: record });
      continue;
    }
    if (record.time < hour || record.time >= hour + HOUR) repairs.add("other_hour");
    if (byKey.has(record.key)) repairs.add("duplicate");
    repairs.forEach(count);
    byKey.set(record.key, record);
  }
  result.records = [...byKey.values()];
  return result;
}

export const DEVIATION_WORDS: Record<Deviation, string> = {
  time_in_seconds: "with times in seconds, converted",
  time_as_text: "with times as text, converted",
  swapped_coordinates: "with latitude and longitude swapped, corrected",
  unchecked_coordinates: "not checked for swapped latitude and longitude",
  no_location: "without a location",
  far_from_market: "far from the market",
  impossible_distance: "with an impossible distance, left empty",
  unusable_start_time: "with an unusable start time, left empty",
  no_vehicle: "without a device id",
  no_cause: "without a cause",
  other_hour: "served under a neighbouring hour",
  duplicate: "sent twice, stored once",
  not_a_record: "rejected: not a record",
  no_id: "rejected: no id",
  no_time: "rejected: no usable time",
  wrong_hour: "rejected: from another day than the one asked for",
};
