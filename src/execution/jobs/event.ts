import { z } from "zod";
import { type Json, stringifyJson } from "../../model/json.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { JobContext, JobOutcome, JobType } from "../../definitions/job-type.ts";
import { eventKey } from "../../scheduler/tables/events.ts";

const eventName = z.string().min(1).max(200);
const schema = z.union([eventName, z.strictObject({ name: eventName })]);
type Settings = z.infer<typeof schema>;

interface StoredEvent {
  seq: number;
  id: string;
  status: string;
  payload: Json;
  sealedPayload: string | null;
}

/**
 * A slotted run takes the newest event whose `at` lies in its period, if that is newer than any it has used. Ad hoc
 * runs of a pipeline take the events one each, in order. An event with no partition is for all of them.
 */
function nextEvent(
  sql: Sql,
  name: string,
  { run, task, slot, period, partition }: JobContext<Settings>,
): Promise<StoredEvent[]> {
  const key = partition?.key ?? "";
  if (slot && period) {
    return sql.query(
      `select * from events where name = $1 and partition in ($2, '') and at >= $3 and at < $4
         and seq > (select coalesce(max(event_seq), 0) from event_uses where run_id = $5 and task = $6)
       order by seq desc limit 1`,
      [name, key, period.start, period.end, run.id, task],
    );
  }
  return sql.query(
    `select * from events where name = $1 and partition in ($2, '') and seq > coalesce((
       select event_seq from event_uses join runs on runs.id = run_id join events on seq = event_seq
       where pipeline = $3 and runs.partition = $2 and task = $4 and name = $1 order by event_seq desc limit 1), 0)
     order by seq limit 1`,
    [name, key, run.pipeline, task],
  );
}

async function look(context: JobContext<Settings>): Promise<JobOutcome<object>> {
  const { run, task, attempt, settings } = context;
  const name = typeof settings === "string" ? settings : settings.name;
  const use = [run.id, task, run.generation, attempt];
  const event = await context.sql.transaction(async (tx) => {
    await tx.query("select pg_advisory_xact_lock(hashtext($1))", [`${eventKey(name)}:${run.pipeline}`]);
    const [taken] = await tx.query<StoredEvent>(
      `select events.* from event_uses join events on seq = event_seq
       where run_id = $1 and task = $2 and generation = $3 and attempt = $4`,
      use,
    );
    const [next] = taken ? [] : await nextEvent(tx, name, context);
    if (next) await tx.query("insert into event_uses values ($1, $2, $3, $4, $5)", [...use, next.seq]);
    return taken ?? next;
  });
  if (!event) {
    const detail = `the event "${name}"${context.slot && context.period ? ` for ${context.period.start.toISOString()} to ${context.period.end.toISOString()}` : ""}`;
    return { state: "waiting", handle: {}, wakeOn: eventKey(name), detail };
  }
  if (event.status === "succeeded") {
    const output = context.services.vault.load(event.payload, event.sealedPayload, context.secrets);
    return { state: "succeeded", output };
  }
  const payload = event.payload === null ? "" : `\n${stringifyJson(event.payload)}`;
  return { state: "failed", error: `The event "${name}" (${event.id}) reported a failure.${payload}` };
}

/** Waits for `POST /v1/events`, holding no worker and no place. Its output is the event's payload. */
export const eventJob: JobType<Settings, object> = {
  name: "event",
  schema,
  literal: true,
  adopts: true,
  start: look,
  check: (_handle, context) => look(context),
};
