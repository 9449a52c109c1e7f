import type { RawRecord } from "../../src/markets/mds/records.ts";
import { isVersion2, type MdsVersion, type RecordKind } from "../../src/markets/mds/versions.ts";
import { distanceKm, type Point } from "../../src/markets/places.ts";
import { type SampleEvent, type SampleTrip, uuidSeries } from "./activity.ts";

const PROVIDER_ID = uuidSeries("sample operator")(0);
const deviceId = uuidSeries("sample fleet");

/** For each cause: the state it leads to, then the state and reason as 0.4 names them. */
const WORDS: Record<SampleEvent["cause"], [string, string, string]> = {
  trip_start: ["on_trip", "reserved", "user_pick_up"],
  trip_end: ["available", "available", "user_drop_off"],
  battery_low: ["non_operational", "unavailable", "low_battery"],
  maintenance: ["non_operational", "unavailable", "maintenance"],
  maintenance_pick_up: ["removed", "removed", "maintenance_pick_up"],
  provider_drop_off: ["available", "available", "rebalance_drop_off"],
};

function vehicleFields(vehicle: number, version: MdsVersion): RawRecord {
  const fields: RawRecord = { provider_id: PROVIDER_ID, device_id: deviceId(vehicle) };
  if (isVersion2(version)) return fields;
  fields.provider_name = "Sample operator";
  fields.vehicle_id = `S-${vehicle}`;
  fields.vehicle_type = "scooter";
  fields[version === "0.4" ? "propulsion_type" : "propulsion_types"] = ["electric"];
  return fields;
}

function feature({ lat, lng }: Point, timestamp: number): RawRecord {
  return { type: "Feature", properties: { timestamp }, geometry: { type: "Point", coordinates: [lng, lat] } };
}

export function tripRecord(trip: SampleTrip, version: MdsVersion): RawRecord {
  const { startTime, endTime, start, end } = trip;
  const duration = Math.round((endTime - startTime) / 1000);
  const distance = Math.round(distanceKm(start, end) * 1300);
  return Object.assign(
    vehicleFields(trip.vehicle, version),
    { trip_id: trip.id, start_time: startTime, end_time: endTime },
    isVersion2(version)
      ? { start_location: { ...start }, end_location: { ...end }, duration, distance }
      : {
          trip_duration: duration,
          trip_distance: distance,
          accuracy: 10,
          route: { type: "FeatureCollection", features: [feature(start, startTime), feature(end, endTime)] },
        },
  );
}

export function eventRecord(event: SampleEvent, version: MdsVersion): RawRecord {
  const { time, cause, location, tripId } = event;
  const [state, oldState, oldReason] = WORDS[cause];
  const battery = cause === "battery_low" ? 8 : 30 + (time % 70);
  const record = vehicleFields(event.vehicle, version);
  if (isVersion2(version))
    return Object.assign(record, {
      event_id: event.id,
      timestamp: time,
      vehicle_state: state,
      event_types: [cause],
      location: { ...location },
      battery_percent: battery,
      trip_ids: tripId && [tripId],
    });
  return Object.assign(
    record,
    { event_time: time, event_location: feature(location, time), battery_pct: battery / 100 },
    version === "0.4"
      ? { event_type: oldState, event_type_reason: oldReason, associated_trip: tripId }
      : { vehicle_state: state, event_types: [cause], trip_id: tripId },
  );
}

export function replyBody(kind: RecordKind, records: unknown[], version: MdsVersion): RawRecord {
  if (isVersion2(version)) return { version: `${version}.0`, [kind]: records };
  return { version: `${version}.0`, data: { [kind === "trips" ? "trips" : "status_changes"]: records } };
}
