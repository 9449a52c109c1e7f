// Tables: platform_quotas.
import { later } from "../../model/clock.ts";
import type { Sql } from "../../platform/storage/database.ts";

export interface Quota {
  key: string;
  /** Milliseconds between calls, once the burst is spent. */
  spacing: number;
  burst: number;
}

const SPEND = `insert into platform_quotas as quota (key, free_at) values ($1, $2::timestamptz + $3::interval)
  on conflict (key) do update set free_at = greatest(quota.free_at, $2) + $3::interval`;

/** Takes a call if the quota allows one now. */
export async function takeCall(sql: Sql, { key, spacing, burst }: Quota, now: Date): Promise<boolean> {
  const values = [key, now, `${spacing} milliseconds`, later(now, spacing * (burst - 1))];
  return (await sql.query(`${SPEND} where quota.free_at <= $4 returning key`, values)).length > 0;
}

/** Books the next call that the quota allows, across all workers, and returns when it may be made. */
export async function bookCall(sql: Sql, { key, spacing, burst }: Quota, now: Date): Promise<Date> {
  const values = [key, now, `${spacing} milliseconds`];
  const [booked] = await sql.query<{ freeAt: Date }>(`${SPEND} returning free_at`, values);
  return later(booked!.freeAt, -spacing * burst);
}
