import type { Run } from "../model/run.ts";
import type { Batch } from "./batch.ts";
import { graphOf, withDescendants } from "./rules/graph.ts";
import { openRun } from "./rules/run-state.ts";
import { pendingTask } from "./rules/task-state.ts";

export const WHOLE_RUN = "*";

const ARCHIVE = `
  insert into generations (run_id, generation, version, state, reason, started_at, finished_at, tasks)
  select id, generation, version, state, reason, started_at, finished_at, coalesce((
    select json_agg(json_build_object('name', name, 'state', tasks.state, 'attempts', attempts, 'output', output,
      'error', error, 'link', link, 'startedAt', tasks.started_at, 'finishedAt', tasks.finished_at))
    from tasks where run_id = runs.id), '[]')
  from runs where id = any($1)`;

const CLEAR_TASKS = `
  update tasks set progress = null, checkpoint = case when ref.resumes then checkpoint end
  from unnest($1::bigint[], $2::text[], $3::bool[]) as ref(run_id, name, resumes)
  where tasks.run_id = ref.run_id and tasks.name = ref.name`;

const DROP_TASKS = `
  delete from tasks using unnest($1::bigint[], $2::text[]) as ref(run_id, name)
  where tasks.run_id = ref.run_id and tasks.name = ref.name`;

/**
 * Moves finished runs to their next generation, on the newest definition. `rerunFrom` says which succeeded tasks run
 * again; a run whose parents have changed keeps none.
 */
export async function resetRuns(batch: Batch, runs: Run[]): Promise<void> {
  const { snapshot, tx } = batch;
  batch.send(tx.query(ARCHIVE, [runs.map((run) => run.id)]));
  await batch.loadAllTasks(runs);
  const cleared: [number[], string[], boolean[]] = [[], [], []];
  const dropped: [number[], string[]] = [[], []];
  for (const run of runs) {
    const pipeline = snapshot.catalog.pipelines.get(run.pipeline) ?? snapshot.graph(run).pipeline;
    const tasks = snapshot.tasksOf(run.id);
    const whole = run.stale || run.rerunFrom === WHOLE_RUN;
    const again = withDescendants(
      pipeline,
      (name) => whole || name === run.rerunFrom || tasks.get(name)?.state !== "succeeded",
    );
    for (const task of tasks.values()) {
      if (!graphOf(pipeline).tasks.has(task.name)) {
        tasks.delete(task.name);
        dropped[0].push(run.id);
        dropped[1].push(task.name);
      } else if (again.has(task.name)) {
        // A checkpoint is good only while what the task was given stays the same.
        const inputsStay =
          !whole &&
          !graphOf(pipeline)
            .tasks.get(task.name)!
            .needs.some((need) => again.has(need));
        cleared[0].push(run.id);
        cleared[1].push(task.name);
        cleared[2].push(inputsStay && task.state !== "succeeded");
        snapshot.editTask(task, pendingTask(run, task.name, task.queue, task.turn));
      }
    }
    snapshot.editRun(run, { version: pipeline.version, generation: run.generation + 1 });
    const clean = {
      stale: false,
      partial: false,
      replacedBy: null,
      rerunFrom: null,
      openTasks: 0,
      failedTasks: 0,
    };
    openRun(snapshot, run, { ...clean, readyAt: snapshot.now, startedAt: null });
  }
  if (cleared[0].length > 0) batch.send(tx.query(CLEAR_TASKS, cleared));
  if (dropped[0].length > 0) batch.send(tx.query(DROP_TASKS, dropped));
}
