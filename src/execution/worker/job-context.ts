import { createHash } from "node:crypto";
import { render, type TemplateScope } from "../../definitions/templates/templates.ts";
import { datedSlotOf } from "../../model/runs/scope.ts";
import { asText, resolveConnection, resolveEnv } from "../../definitions/connections.ts";
import type { TaskContext } from "../../definitions/task-context.ts";
import type { JobContext, JobType } from "../../definitions/job-type.ts";
import { filledIn, fillSettings } from "./job-settings.ts";
import type { JsonObject } from "../../model/json.ts";
import { rewindLog } from "../../scheduler/tables/logs.ts";
import type { Services } from "../../services.ts";
import type { Outputs } from "./task-context.ts";
import type { Turn } from "./turn.ts";
import { mapValues } from "../../model/group-by.ts";

/** A filled-in value becomes text at once, so that no parameter can pass for a reference to a secret. */
function fillEnv(env: JsonObject, scope: TemplateScope): JsonObject {
  return mapValues(env, (value) => (typeof value === "string" ? asText(render(value, scope)) : value));
}

export function templateScopeOf(turn: Turn, base: TaskContext, tasks: Outputs): TemplateScope {
  const { run, catalog } = turn.claim;
  const { date, zone, period, previous, previousRun, partition, params, vars, parent, item, index } = base;
  const slot = datedSlotOf(catalog, run)?.at ?? null;
  return {
    date,
    zone,
    slot,
    period,
    previous,
    previousRun,
    isLatest: base.isLatest,
    partition,
    params,
    vars,
    parent,
    item,
    index,
    run: base.run,
    cursor: base.cursor,
    followed: base.followed,
    tasks,
    redactor: turn.redactor,
  };
}

/** The task's context with what a job type needs besides. Without `type`, its settings stay as they were written. */
export async function jobContextOf(
  services: Services,
  turn: Turn,
  base: TaskContext,
  scope: TemplateScope,
  type?: JobType,
): Promise<JobContext<unknown>> {
  const { run, task, definition, catalog, resumed } = turn.claim;
  const { job } = definition;
  const settings = type ? fillSettings(type, job.settings, scope) : job.settings;
  const env = filledIn(job.type, () => fillEnv(definition.env, scope));
  const taskHash = createHash("sha256").update(task.name).digest("hex").slice(0, 12);
  return {
    ...base,
    settings,
    key: `sb-${catalog.installation}-${run.id}-${run.generation}-${task.attempts}-${taskHash}${task.keySuffix}`,
    resumed,
    startedAt: task.startedAt!,
    env: await resolveEnv(env, services.env, base.secrets.hide),
    projectDir: services.project.dir,
    idempotent: definition.idempotent,
    services,
    connection: (name) => resolveConnection(services.project.settings, name, services.env, base.secrets.hide),
    redact: (text) => turn.redactor.text(text),
    write: (chunk) => turn.log.write(chunk),
    async resumeLog(mark = -1) {
      await turn.persist(() => rewindLog(services.db, turn.logRef, turn.delivery, mark));
      return turn.delivery.turn;
    },
  };
}
