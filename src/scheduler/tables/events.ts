// Tables: events, event_uses. A use records which event an attempt of an `event` task took.
import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { ROWS_PRUNED_AT_ONCE, ONE_STEP } from "../../platform/storage/rows.ts";

/** What a task that waits for this event is woken by. */
export function eventKey(name: string): string {
  return `event:${name}`;
}

/** Gives its sequence number, or nothing if an event with that name and id is there already. */
export async function insertEvent(
  sql: Sql,
  event: Omit<Rows["events"], "seq"> & { payload: string },
): Promise<number | undefined> {
  const { name, id, at, partition, status, payload, sealedPayload, receivedAt } = event;
  const [stored] = await sql.query<{ seq: number }>(
    `insert into events (name, id, at, partition, status, payload, sealed_payload, received_at)
     values ($1, $2, $3, $4, $5, $6, $7, $8) on conflict (name, id) do nothing returning seq`,
    [name, id, at, partition, status, payload, sealedPayload, receivedAt],
  );
  return stored?.seq;
}

type Events = Promise<Rows["events"][]>;
type Attempt = Omit<Rows["event_uses"], "eventSeq">;

export function eventUsedBy(sql: Sql, { runId, task, generation, attempt }: Attempt): Events {
  return sql.query(
    `select events.* from event_uses join events on seq = event_seq
     where run_id = $1 and task = $2 and generation = $3 and attempt = $4`,
    [runId, task, generation, attempt],
  );
}

export function insertEventUse(sql: Sql, use: Attempt, seq: number): Promise<unknown> {
  const values = [use.runId, use.task, use.generation, use.attempt, seq];
  return sql.query("insert into event_uses values ($1, $2, $3, $4, $5)", values);
}

/** Only if it is newer than any that the task has used. Here and below, an event with no partition is for all. */
export function newestEventInPeriod(
  sql: Sql,
  name: string,
  partition: string,
  period: { start: Date; end: Date },
  { runId, task }: Attempt,
): Events {
  return sql.query(
    `select * from events where name = $1 and partition in ($2, '') and at >= $3 and at < $4
       and seq > (select coalesce(max(event_seq), 0) from event_uses where run_id = $5 and task = $6)
     order by seq desc limit 1`,
    [name, partition, period.start, period.end, runId, task],
  );
}

export function oldestUnusedEvent(
  sql: Sql,
  name: string,
  partition: string,
  pipeline: string,
  task: string,
): Events {
  return sql.query(
    `select * from events where name = $1 and partition in ($2, '') and seq > coalesce((
       select event_seq from event_uses join runs on runs.id = run_id join events on seq = event_seq
       where pipeline = $3 and runs.partition = $2 and task = $4 and name = $1 order by event_seq desc limit 1), 0)
     order by seq limit 1`,
    [name, partition, pipeline, task],
  );
}

/** It looks only at the lowest sequence numbers, which are the oldest, and so never reads through the young ones. */
export function pruneEvents(sql: Sql, before: Date): Promise<unknown[]> {
  return sql.search(
    `with deleted as (delete from events where ctid = any (array(select ctid from events
     where seq = any (array(select seq from events order by seq limit ${ROWS_PRUNED_AT_ONCE}))
       and received_at < $1 and at < $1 ${ONE_STEP})) returning seq),
     uses as (delete from event_uses where event_seq = any (array(select seq from deleted)))
     select 1 from deleted`,
    [before],
  );
}
