import { z } from "zod";
import type { JobType } from "../../definitions/job-type.ts";
import { json, text } from "../../definitions/schemas/fields.ts";
import { PermanentError, Refusal } from "../../model/errors.ts";
import { stringifyJson } from "../../model/json.ts";
import { idsOf } from "../../model/run.ts";
import { isUnavailable, untilAvailable } from "../../platform/storage/database.ts";
import { receiveEvent } from "../../scheduler/index.ts";

const short = text.pipe(z.string().max(200));
const schema = z.strictObject({
  event: short.describe("Its name"),
  id: short.optional().describe("An event with an id that has been sent before is ignored"),
  partition: short.optional().describe("Only this key of a partitioned pipeline gets it"),
  payload: json.optional().describe("The parameters of the runs that it starts"),
});

export type EmitSettings = z.infer<typeof schema>;

/** Sends an event, as `POST /v1/events` does. Other pipelines choose to hear it, so it needs no right over them. */
export const emitJob: JobType<EmitSettings, never> = {
  name: "emit",
  schema,
  // Whoever starts a run must not be able to choose which pipelines it starts.
  literal: ["event"],
  adopts: true,
  async start({ services, settings, run, task, slot, log, redact, signal }) {
    const { event: name, partition, payload = null } = settings;
    // Without the attempt or the generation, so that neither a retry nor a rerun starts the work twice.
    const id = settings.id ?? `run ${run.id} ${task}`;
    // Only this attempt knows these secrets, so the event would be stored with them in clear text.
    for (const sent of [id, stringifyJson(payload)])
      if (redact(sent) !== sent)
        throw new PermanentError("Its id or payload holds a secret. Send where to find it.");
    const event = { name, id, partition, payload, at: slot ?? undefined };
    const actor = { kind: "system", id: run.pipeline } as const;
    const { duplicate, runs, notStarted } = await untilAvailable(
      () => receiveEvent(services, actor, event),
      signal,
    ).catch((error: unknown) => {
      throw error instanceof Refusal && !isUnavailable(error) ? new PermanentError(error.message) : error;
    });
    if (duplicate) log(`The event "${name}" with the id "${id}" was sent before, so nothing starts.`);
    for (const started of runs) log(`Started ${started.pipeline}, as run ${started.id}.`);
    for (const { pipeline, reason } of notStarted) log(`${pipeline} was not started. ${reason}`);
    return { state: "succeeded", output: { duplicate, runs: idsOf(runs) } };
  },
};
