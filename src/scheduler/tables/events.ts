// Tables: events, event_uses. A use records which event an attempt of an `event` task took.
import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";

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
