// Tables: datadog_unsent, metric_turns.
import { later, MINUTE } from "../../model/clock.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { DatadogEvent } from "../metrics/client.ts";
import type { Sample } from "../metrics/metric.ts";
import { ONE_STEP } from "../../platform/storage/rows.ts";

export type Unsent = { id: number; at: Date } & (
  | { kind: "samples"; body: Sample[] }
  | { kind: "event"; body: DatadogEvent }
);

/** True for the one replica that finds the last turn long enough ago. */
export async function takeTurn(
  sql: Sql,
  turn: "counted_at" | "gauged_at",
  now: Date,
  gap: number,
): Promise<boolean> {
  // A turn far ahead was taken by a machine whose clock was wrong.
  const taken = await sql.query(
    `update metric_turns set ${turn} = $1 where ${turn} <= $2 or ${turn} > $3 returning 1` as const,
    [now, later(now, -gap), later(now, 10 * MINUTE)],
  );
  return taken.length > 0;
}

export async function insertUnsent(sql: Sql, kind: Unsent["kind"], at: Date, body: unknown): Promise<void> {
  await sql.query("insert into datadog_unsent (kind, at, body) values ($1, $2, $3)", [
    kind,
    at,
    JSON.stringify(body),
  ]);
}

/** The oldest that no other replica is sending. Samples from before `since` are left to `claimOldSamples`. */
export async function holdNextUnsent(
  sql: Sql,
  kind: Unsent["kind"],
  since: Date,
): Promise<Unsent | undefined> {
  const [next] = await sql.query<Unsent>(
    `update datadog_unsent set held_until = now() + interval '2 minutes'
     where id = (
       select id from datadog_unsent where kind = $1 and held_until < now() and (kind = 'event' or at >= $2)
       order by id limit 1 for update skip locked
     ) returning id, kind, at, body`,
    [kind, since],
  );
  return next;
}

export async function freeUnsent(sql: Sql, id: number): Promise<void> {
  await sql.query("update datadog_unsent set held_until = 'epoch' where id = $1", [id]);
}

export async function deleteUnsent(sql: Sql, id: number): Promise<void> {
  await sql.query("delete from datadog_unsent where id = $1", [id]);
}

export async function claimOldSamples(sql: Sql, before: Date): Promise<Sample[]> {
  const batches = await sql.query<{ body: Sample[] }>(
    `delete from datadog_unsent where id = any (array(
       select id from datadog_unsent where kind = 'samples' and at < $1 and held_until < now() order by id limit 10
     )) returning body`,
    [before],
  );
  return batches.flatMap(({ body }) => body);
}

export async function deleteOldEvents(sql: Sql, before: Date): Promise<void> {
  await sql.query("delete from datadog_unsent where kind = 'event' and at < $1", [before]);
}

export function pruneUnsent(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `delete from datadog_unsent where ctid = any (array(select ctid from datadog_unsent
     where at < $1 ${ONE_STEP})) returning 1`,
    [before],
  );
}
