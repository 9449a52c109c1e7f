import { authorize } from "../../model/permissions.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { loadTasks } from "../../scheduler/tables/tasks/load.ts";
import { pendingTask, type TaskDetail } from "../../model/task.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { isFinalRun, type Run, type RunState } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { findPipeline } from "../../model/grammar/names.ts";

export interface RunDetail {
  run: Run;
  /** The definition that the run has. */
  pipeline: Pipeline;
  /** In the definition's order. Empty for a run that was skipped, or whose details were pruned. */
  tasks: TaskDetail[];
}

export function noSuchRun(id: number): Refusal {
  return new Refusal("not_found", `There is no run ${id}.`);
}

export async function getRun(services: Services, actor: Actor, id: number): Promise<RunDetail> {
  authorize(services.project.settings, actor, { kind: "read" });
  const [run] = await loadRuns(services.db, [id]);
  if (!run) throw noSuchRun(id);
  const pipeline = await services.engine.definition(run.version);
  const stored = new Map((await loadTasks(services.db, id)).map((task) => [task.name, task]));
  const tasks = pipeline.tasks.flatMap(({ name, queue }) => {
    return (
      stored.get(name) ??
      (isFinalRun(run.state) ? [] : { ...pendingTask(run, name, queue), output: null, progress: null })
    );
  });
  return { run, pipeline, tasks };
}

export interface RunFilter {
  pipeline?: string | undefined;
  state?: RunState | undefined;
  date?: string | undefined;
  partition?: string | undefined;
  limit?: number | undefined;
  cursor?: string | undefined;
}

/** A pipeline that was removed still has its runs. */
async function pipelineName({ engine, db }: Services, typed: string): Promise<string> {
  const catalog = await engine.catalog();
  const removed =
    !catalog.pipelines.has(typed) &&
    (await db.query("select from pipelines where name = $1", [typed])).length > 0;
  return removed ? typed : findPipeline(catalog, typed).name;
}

/** Newest first. Runs whose slot is still to come are listed only when asked for by state or date. */
export async function listRuns(
  services: Services,
  actor: Actor,
  filter: RunFilter,
): Promise<{ runs: Run[]; next: string | null }> {
  authorize(services.project.settings, actor, { kind: "read" });
  const { state = null, date = null, partition = null, cursor = null, limit = 100 } = filter;
  if (cursor !== null && !/^\d{1,15}$/.test(cursor)) {
    throw new Refusal("invalid", 'The cursor must be the "next" of an earlier reply.');
  }
  const pipeline = filter.pipeline === undefined ? null : await pipelineName(services, filter.pipeline);
  const rows = await services.db.search<Run>(
    `select * from runs where ($1::text is null or pipeline = $1) and ($2::text is null or state = $2)
       and ($3::date is null or date = $3) and ($4::text is null or partition = $4) and ($5::bigint is null or id < $5)
       and ($6 or finished_at is null) and ($2 is not null or $3 is not null or state <> 'scheduled')
     order by id desc limit $7`,
    [pipeline, state, date, partition, cursor, state === null || isFinalRun(state), limit + 1],
  );
  const runs = rows.slice(0, limit);
  return { runs, next: rows.length > limit ? String(runs.at(-1)!.id) : null };
}
