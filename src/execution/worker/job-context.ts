import { createHash } from "node:crypto";
import { z } from "zod";
import { render, renderSettings, type TemplateScope } from "../../definitions/templates/templates.ts";
import { datedSlotOf } from "../../model/runs/scope.ts";
import { asText, resolveConnection, resolveEnv } from "../../definitions/connections.ts";
import type { TaskContext } from "../../definitions/task-context.ts";
import type { JobContext, JobType } from "../../definitions/job-type.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json.ts";
import type { Services } from "../../services.ts";
import type { Outputs } from "./task-context.ts";
import type { Turn } from "./turn.ts";
import { mapValues } from "../../model/group-by.ts";

/** A filled-in value becomes text at once, so that no parameter can pass for a reference to a secret. */
function fillEnv(env: JsonObject, scope: TemplateScope): JsonObject {
  return mapValues(env, (value) => (typeof value === "string" ? asText(render(value, scope)) : value));
}

/** A setting that cannot take a long number as a number gets its digits as text. */
function parseSettings({ schema }: JobType, settings: Json): unknown {
  const asGiven = schema.safeParse(settings);
  if (asGiven.success) return asGiven.data;
  let fitting = JSON.parse(JSON.stringify(settings)) as JsonObject;
  for (const [key, value] of isJsonObject(settings) ? Object.entries(settings) : []) {
    if (schema.safeParse({ ...fitting, [key]: value }).success) fitting = { ...fitting, [key]: value };
  }
  return schema.parse(fitting);
}

/** The task's context with what a job type needs besides. Settings that cannot be filled in are a permanent fault. */
export async function jobContextOf(
  services: Services,
  turn: Turn,
  type: JobType,
  base: TaskContext,
  tasks: Outputs,
): Promise<JobContext<unknown>> {
  const { run, task, definition, catalog, resumed } = turn.claim;
  const { date, zone, period, previous, previousRun, partition, params, vars, parent } = base;
  const slot = datedSlotOf(catalog, run)?.at ?? null;
  const scope = {
    date,
    zone,
    slot,
    period,
    previous,
    previousRun,
    partition,
    params,
    vars,
    parent,
    tasks,
    redactor: turn.redactor,
  };
  let filled: { settings: unknown; env: JsonObject };
  try {
    filled = {
      settings: parseSettings(type, renderSettings(type, definition.job.settings, scope)),
      env: fillEnv(definition.env, scope),
    };
  } catch (error) {
    const cause =
      error instanceof z.ZodError ? z.prettifyError(error).replaceAll("\n", " ") : messageOf(error);
    throw new PermanentError(`The settings of this ${type.name} task will not do: ${cause}`);
  }
  const taskHash = createHash("sha256").update(task.name).digest("hex").slice(0, 12);
  return {
    ...base,
    settings: filled.settings,
    key: `sb-${catalog.installation}-${run.id}-${run.generation}-${task.attempts}-${taskHash}${task.keySuffix}`,
    resumed,
    startedAt: task.startedAt!,
    env: await resolveEnv(filled.env, services.env, base.secrets.hide),
    projectDir: services.project.dir,
    idempotent: definition.idempotent,
    services,
    connection: (name) => resolveConnection(services.project.settings, name, services.env, base.secrets.hide),
    redact: (text) => turn.redactor.text(text),
    write: (chunk) => turn.log.write(chunk),
  };
}
