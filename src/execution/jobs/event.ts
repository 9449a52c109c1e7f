import { z } from "zod";
import { stringifyJson } from "../../model/json.ts";
import type { JobContext, JobOutcome, JobType } from "../../definitions/job-type.ts";
import {
  eventKey,
  eventUsedBy,
  insertEventUse,
  newestEventInPeriod,
  oldestUnusedEvent,
} from "../../scheduler/tables/events.ts";

const eventName = z.string().min(1).max(200);
const schema = z.union([eventName, z.strictObject({ name: eventName })]);
type Settings = z.infer<typeof schema>;

/** A run with a slot takes an event of its period. Ad hoc runs of a pipeline take one event each, in order. */
async function look(context: JobContext<Settings>): Promise<JobOutcome<object>> {
  const { run, task, attempt, settings, slot, period, partition } = context;
  const name = typeof settings === "string" ? settings : settings.name;
  const use = { runId: run.id, task, generation: run.generation, attempt };
  const key = partition?.key ?? "";
  const event = await context.sql.transaction(async (tx) => {
    await tx.query("select pg_advisory_xact_lock(hashtext($1))", [`${eventKey(name)}:${run.pipeline}`]);
    const [taken] = await eventUsedBy(tx, use);
    if (taken) return taken;
    const [next] = await (slot && period
      ? newestEventInPeriod(tx, name, key, period, use)
      : oldestUnusedEvent(tx, name, key, run.pipeline, task));
    if (next) await insertEventUse(tx, use, next.seq);
    return next;
  });
  if (!event) {
    const detail = `the event "${name}"${slot && period ? ` for ${period.start.toISOString()} to ${period.end.toISOString()}` : ""}`;
    return { state: "waiting", handle: {}, wakeOn: eventKey(name), detail };
  }
  if (event.status === "succeeded") {
    const output = context.services.vault.load(event.payload, event.sealedPayload, context.secrets);
    return { state: "succeeded", output };
  }
  const payload = event.payload === null ? "" : `\n${stringifyJson(event.payload)}`;
  return { state: "failed", error: `The event "${name}" (${event.id}) reported a failure.${payload}` };
}

/** Waits for `POST /v1/events`, holding no worker and no place in a pool. Its output is the event's payload. */
export const eventJob: JobType<Settings, object> = {
  name: "event",
  schema,
  literal: true,
  adopts: true,
  start: look,
  check: (_handle, context) => look(context),
};
