import { loadItems, loadTasks } from "../tables/tasks/load.ts";
import { graphOf, type Pipeline } from "../../model/pipeline.ts";
import { runLimits, taskLimits } from "../rules/limit-keys.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Run } from "../../model/run.ts";
import type { Task, TaskState } from "../../model/task.ts";
import type { Services } from "../../services.ts";
import { lacksOf } from "../tables/declines.ts";
import { isServed } from "../tables/workers.ts";
import { type Reason, type ReasonKind, because, firstFew } from "./reason.ts";
import { limitReason } from "./limits.ts";
import { definitionOf } from "../../model/runs/task-flow.ts";
import { tasksAbove } from "../../model/runs/dependencies.ts";
import { definedName } from "../../model/runs/items.ts";
import { itemLabel, itemsText } from "../../model/runs/items.ts";
import { countItems } from "../tables/tasks/items.ts";

const TELLING_STATES: TaskState[] = ["failed", "retrying", "queued", "running"];

async function offeredText({ db }: Services, run: Run, pipeline: Pipeline, task: Task): Promise<string> {
  if (!(await isServed(db, task.queue))) return `waits in the queue "${task.queue}", which no worker serves`;
  const lacks = await lacksOf(db, task);
  if (lacks.length > 0) return `waits for a worker that can run it. ${lacks.join(" ")}`;
  const isCode = definitionOf(graphOf(pipeline), task).job.type === "function";
  const lacking = isCode && !(await isServed(db, task.queue, run.version));
  return lacking ? "waits for a worker that has this version of its code" : "waits for a free worker";
}

async function taskReason(
  services: Services,
  catalog: Catalog,
  run: Run,
  pipeline: Pipeline,
  task: Task,
  name = task.name,
): Promise<Reason> {
  const cause = (kind: ReasonKind, text: string, rest: Partial<Reason> = {}): Reason =>
    because(kind, `${name} ${text}`, { runId: run.id, task: task.name, ...rest });
  const error = task.error?.split("\n", 1)[0];
  if (task.warned) return cause("failed", `failed, which is only a warning: ${error}`);
  if (task.state === "running" && task.unmetNeeds > 0) {
    const counts = (await countItems(services.db, run.id)).get(task.name) ?? {};
    // One item stands for all those in its state.
    const causes: Reason[] = [];
    for (const state of TELLING_STATES.filter((one) => counts[one])) {
      for (const item of await loadItems(services.db, task, { states: [state], limit: 1 }))
        causes.push(
          await taskReason(services, catalog, run, pipeline, item, `${item.name} (${itemLabel(item.item)})`),
        );
    }
    return cause("running", `has ${itemsText(counts)}`, { causes });
  }
  if (task.state === "failed")
    return cause("failed", `failed${task.failures > 1 ? ` ${task.failures} times` : ""}: ${error}`);
  if (task.state === "retrying")
    return cause("retry", `will be retried; attempt ${task.attempts} failed: ${error}`, {
      until: task.dueAt ?? undefined,
    });
  if (task.parkedOn !== null) {
    const now = services.clock.now();
    const asRun = run.resting && !task.waits;
    const limits = asRun
      ? runLimits(catalog, run, pipeline, now)
      : taskLimits(catalog, run, pipeline, definitionOf(graphOf(pipeline), task), now, task.waits);
    const limit = await limitReason(
      services.db,
      catalog,
      run,
      (asRun && run.parkedOn) || task.parkedOn,
      limits,
    );
    return cause(limit.kind, `waits${task.waits ? " to check again" : ""}: ${limit.text}`, {
      until: limit.until,
      incidentId: limit.incidentId,
      causes: limit.causes,
    });
  }
  const unserved =
    task.offeredAt !== null &&
    (!(await isServed(services.db, task.queue)) || (await lacksOf(services.db, task)).length > 0);
  if (task.state === "queued" || unserved)
    return cause("queue", await offeredText(services, run, pipeline, task));
  if (task.stop !== null)
    return cause(
      "running",
      `is being stopped (${task.stop})${task.waitingFor ? `: ${task.waitingFor}` : ""}`,
    );
  if (task.waitingFor === null) return cause("running", "is running");
  return cause("waiting", `waits: ${task.waitingFor}`);
}

/** The tasks that failed or are under way. The rest only follow from these. `needed` narrows them to what those need. */
export async function taskReasons(
  services: Services,
  catalog: Catalog,
  run: Run,
  needed?: string[] | null,
): Promise<Reason[]> {
  const pipeline = await services.engine.definition(run.version);
  const tasks = (await loadTasks(services.db, run.id)).filter((task) => TELLING_STATES.includes(task.state));
  tasks.sort(
    (a, b) =>
      TELLING_STATES.indexOf(a.state) - TELLING_STATES.indexOf(b.state) || a.name.localeCompare(b.name),
  );
  const above = needed && tasksAbove(pipeline.tasks, needed);
  const telling = above ? tasks.filter(({ name }) => above.has(definedName(name))) : tasks;
  return firstFew(telling, (task) => taskReason(services, catalog, run, pipeline, task));
}
