import { columns, type ColumnsOf, takeNew } from "./columns.ts";
import type { LimitUse } from "../rules/snapshot.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { recordsJson, ONE_STEP } from "../../platform/storage/rows.ts";

// Tables: limits.

const SAVED = "key text, used int, parked int, cooling json, due_at timestamptz";
const limit = columns(SAVED satisfies ColumnsOf<typeof SAVED, LimitUse, "limits">);
export const WRITE_LIMITS = `insert into limits (${limit.names.join(", ")})
  select * from json_to_recordset($1) as l(${limit.shape})
  on conflict (key) do update set ${takeNew(limit.names.slice(1))}`;

export function writeLimits(sql: Sql, limits: Iterable<LimitUse>): Promise<unknown> {
  return sql.query(WRITE_LIMITS, [recordsJson(limits)]);
}

export function loadLimits(sql: Sql, keys: string[]): Promise<LimitUse[]> {
  return sql.query("select * from limits where key = any($1)", [keys]);
}

export function dueLimits(sql: Sql, now: Date): Promise<{ key: string }[]> {
  return sql.query("select key from limits where due_at <= $1 limit 1000", [now]);
}

export function limitsWithWaiters(sql: Sql): Promise<{ key: string }[]> {
  return sql.query("select key from limits where parked > 0");
}

export function poolUsage(
  sql: Sql,
): Promise<{ pool: string; capacity: number; used: number; waiting: number }[]> {
  return sql.query(
    `select pool, capacity::integer, coalesce(used, 0) as used, coalesce(parked, 0) as waiting
     from catalog, jsonb_each_text(pools) as pools (pool, capacity) left join limits on key = 'pool:' || pool`,
  );
}

/** A limit with no row reads as unused. */
export function pruneLimits(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `delete from limits where ctid = any (array(select ctid from limits
     where used = 0 and parked = 0 and not exists (select from json_array_elements_text(cooling) as free_at
       where free_at::float8 > date_part('epoch', $1::timestamptz) * 1000) ${ONE_STEP})) returning 1`,
    [before],
  );
}
