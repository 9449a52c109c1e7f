import pg from "pg";
import { columns, type ColumnsOf, takeNew } from "./columns.ts";
import type { LimitUse } from "../rules/snapshot.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";
import type { Rename } from "../../model/renames.ts";

// Tables: limits.

const SAVED = "key text, used int, parked int, cooling json, due_at timestamptz";
const limit = columns(SAVED satisfies ColumnsOf<typeof SAVED, LimitUse, "limits">);
export const WRITE_LIMITS = `insert into limits (${limit.names.join(", ")})
  ${limit.select}
  on conflict (key) do update set ${takeNew(limit.names.slice(1))}`;

export function writeLimits(sql: Sql, limits: LimitUse[]): Promise<unknown> {
  return sql.query(WRITE_LIMITS, limit.values(limits));
}

const NOT_NULL_VIOLATION = "23502";

/** If any count would rise above its capacity, this gives false and the transaction is aborted. */
export async function addToLimits(
  sql: Sql,
  changes: { key: string; change: number; capacity: number | undefined }[],
): Promise<boolean> {
  try {
    // In the order of their keys, so that two of these cannot deadlock.
    await sql.query(
      `with asked as (select * from json_to_recordset($1) as a(key text, change int, capacity bigint))
       insert into limits (key, used, parked, cooling) select key, greatest(change, 0), 0, '[]' from asked order by key
       on conflict (key) do update set used = (select limits.used + change from asked
         where asked.key = limits.key and (change < 0 or limits.used + change <= capacity))`,
      [JSON.stringify(changes)],
    );
    return true;
  } catch (error) {
    if (error instanceof pg.DatabaseError && error.code === NOT_NULL_VIOLATION && error.table === "limits")
      return false;
    throw error;
  }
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

/** The places in use, and the waiters, of a pipeline's own limits go with it. */
export function renameInLimits(sql: Sql, { from, to }: Rename): Promise<unknown> {
  return sql.query(
    `with old as (delete from limits
       where split_part(key, ':', 1) in ('runs', 'task', 'rate') and split_part(key, ':', 2) = $1 returning *)
     insert into limits (key, used, parked, cooling, due_at)
     select overlay(key placing $2 from 6 for length($1)), used, parked, cooling, due_at from old
     on conflict (key) do update set used = limits.used + excluded.used, parked = limits.parked + excluded.parked,
       cooling = excluded.cooling, due_at = least(limits.due_at, excluded.due_at)`,
    [from, to],
  );
}
