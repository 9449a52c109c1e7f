import { hash } from "node:crypto";
import { type Database, type Sql, sqlOn, withClient } from "../../platform/storage/database.ts";
import type { Spot } from "../boundary/geometry.ts";
import type { Repair } from "../mds/fields.ts";
import type { Trip, VehicleEvent } from "../mds/records.ts";
import type { RecordKind } from "../mds/versions.ts";
import type { Point } from "../places.ts";

// Tables: mds_trips, mds_events.

type Cell = string | number | null | undefined;

interface Table<Item> {
  name: string;
  /** Each column's SQL type and value. Times travel as epoch milliseconds. */
  columns: Record<string, [type: string, value: (item: Item) => Cell]>;
}

const VEHICLE_COLUMNS: Table<Trip | VehicleEvent>["columns"] = {
  at: ["time", (record) => record.time],
  provider_id: ["text", (record) => record.providerId],
  device_id: ["text", (record) => record.deviceId],
  vehicle_type: ["text", (record) => record.vehicleType],
  trip_id: ["text", (record) => record.tripId],
};

const TRIPS: Table<Trip> = {
  name: "mds_trips",
  columns: {
    ...VEHICLE_COLUMNS,
    trip_type: ["text", (trip) => trip.tripType],
    started_at: ["time", (trip) => trip.startTime],
    start_lat: ["float8", (trip) => trip.start?.lat],
    start_lng: ["float8", (trip) => trip.start?.lng],
    end_lat: ["float8", (trip) => trip.end?.lat],
    end_lng: ["float8", (trip) => trip.end?.lng],
    duration_seconds: ["integer", (trip) => trip.durationSeconds],
    distance_metres: ["integer", (trip) => trip.distanceMetres],
  },
};

const EVENTS: Table<VehicleEvent> = {
  name: "mds_events",
  columns: {
    ...VEHICLE_COLUMNS,
    state: ["text", (event) => event.state],
    causes: ["list", (event) => event.causes.join("\t")],
    lat: ["float8", (event) => event.location?.lat],
    lng: ["float8", (event) => event.location?.lng],
    battery_percent: ["integer", (event) => event.batteryPercent],
  },
};

// Each column travels as one text with a value a line, which is several times cheaper on both sides than JSON
// or array literals. `readText` lets no control character into a value.
const lines = (parameter: number): string => `string_to_array($${parameter}, E'\\n', '')`;

function converted(column: string, type: string): string {
  if (type === "time") return `to_timestamp(${column}::float8 / 1000)`;
  return type === "list" ? `string_to_array(coalesce(${column}, ''), E'\\t')` : `${column}::${type}`;
}

function upsertInto({ name, columns }: Table<never>): string {
  const names = Object.keys(columns);
  return `
    with written as (
      insert into ${name} as stored (market_id, hour, key, ${names.join(", ")})
      select $1, $2, key::uuid, ${Object.entries(columns)
        .map(([column, [type]]) => converted(column, type))
        .join(", ")}
      from unnest(${lines(3)}, ${names.map((_, index) => lines(index + 4)).join(", ")}) as given (key, ${names.join(", ")})
      on conflict (market_id, key) do update set ${names.map((column) => `${column} = excluded.${column}`).join(", ")},
        -- A record that two hours serve belongs to the one it happened in.
        hour = case when excluded.at >= stored.hour and excluded.at < stored.hour + interval '1 hour'
          then stored.hour else excluded.hour end
      returning xmax = 0 as is_new)
    select count(*) filter (where is_new) as added from written`;
}

const TABLES = { trips: TRIPS, events: EVENTS };
export const UPSERT_TRIPS = upsertInto(TRIPS);
export const UPSERT_EVENTS = upsertInto(EVENTS);

/** An hour's records, ready to send. */
export interface PackedRecords {
  kind: RecordKind;
  count: number;
  keys: string;
  columns: string[];
  /** The same for the same records in any order. */
  digest: string;
}

export function packRecords(kind: RecordKind, records: (Trip | VehicleEvent)[]): PackedRecords {
  // A fixed order also keeps two hours that share records from deadlocking.
  const sorted = records.toSorted((a, b) => a.time - b.time || (a.key < b.key ? -1 : 1));
  const table = TABLES[kind] as Table<Trip | VehicleEvent>;
  const columns = Object.values(table.columns).map(([, value]) => sorted.map(value).join("\n"));
  const keys = sorted.map(({ key }) => key).join("\n");
  return { kind, count: sorted.length, keys, columns, digest: hash("sha1", columns.join("\0"), "base64url") };
}

/** Returns how many of the records are new. */
export async function upsertRecords(
  sql: Sql,
  marketId: number,
  hour: Date,
  packed: PackedRecords,
): Promise<number> {
  const values = [marketId, hour, packed.keys, ...packed.columns];
  const [result] = await (packed.kind === "trips"
    ? sql.query<{ added: number }>(UPSERT_TRIPS, values)
    : sql.query<{ added: number }>(UPSERT_EVENTS, values));
  return result!.added;
}

const WITHDRAWN = `market_id = $1 and hour = $2
  and key not in (select unnest(string_to_array($3, E'\\n', ''))::uuid) returning 1`;

/** Removes what the hour held before and the operator no longer serves. Returns how many. */
export async function withdrawOthers(
  sql: Sql,
  marketId: number,
  hour: Date,
  packed: PackedRecords,
): Promise<number> {
  const withdrawn = await sql.search(
    packed.kind === "trips"
      ? `delete from mds_trips where ${WITHDRAWN}`
      : `delete from mds_events where ${WITHDRAWN}`,
    [marketId, hour, packed.keys],
  );
  return withdrawn.length;
}

export async function deleteRecords(sql: Sql, marketId: number): Promise<void> {
  await sql.search("delete from mds_trips where market_id = $1", [marketId]);
  await sql.search("delete from mds_events where market_id = $1", [marketId]);
}

const SAMPLE_SIZE = 2_000;

/** Where the newest trips ended: enough to tell where a market is. */
export function latestTripEnds(sql: Sql, marketId: number): Promise<Point[]> {
  return sql.query<Point>(
    `select end_lat as lat, end_lng as lng from mds_trips where market_id = $1 and end_lat is not null
     order by hour desc limit ${SAMPLE_SIZE}`,
    [marketId],
  );
}

export function tripEndsOfHoursWith(sql: Sql, marketId: number, repairs: Repair[]): Promise<Point[]> {
  return sql.query(
    `select end_lat as lat, end_lng as lng from mds_trips
     where market_id = $1 and end_lat is not null and hour = any(array(
       select hour from mds_hours where market_id = $1 and kind = 'trips' and deviations ?| $2::text[] order by hour desc limit 24))
     limit ${SAMPLE_SIZE}`,
    [marketId, repairs],
  );
}

/** Squares of about 55 m: far finer than a boundary's cells, yet few enough to hold whatever the number of trips. */
export const SQUARES_PER_DEGREE = 2_000;

/** Where riders' trips start and end. Moves by the operator's own staff go to warehouses, and are left out. */
const TRIP_ENDS = `
  select lat, lng, (lat * ${SQUARES_PER_DEGREE})::integer as y, (lng * ${SQUARES_PER_DEGREE})::integer as x
  from mds_trips, lateral (values (start_lat, start_lng), (end_lat, end_lng)) as ends (lat, lng)
  where market_id = $1 and lat is not null and coalesce(trip_type, '') not in ('rebalance', 'maintenance')`;

/** Without a timeout, as millions of trips can take longer than ordinary statements are allowed. */
export function loadSquares(db: Database, marketId: number): Promise<Spot[]> {
  return withClient(db.pool, (client) =>
    sqlOn(client, 0).search<Spot>(
      `select y::float8 / ${SQUARES_PER_DEGREE} as lat, x::float8 / ${SQUARES_PER_DEGREE} as lng, count(*)
     from (${TRIP_ENDS}) as ends group by y, x`,
      [marketId],
    ),
  );
}

export function pointsInSquares(db: Database, marketId: number, ys: number[], xs: number[]): Promise<Spot[]> {
  return withClient(db.pool, (client) =>
    sqlOn(client, 0).search<Spot>(
      `select lat, lng, count(*) from (${TRIP_ENDS}) as ends
     where (y, x) in (select * from unnest($2::integer[], $3::integer[])) group by lat, lng`,
      [marketId, ys, xs],
    ),
  );
}
