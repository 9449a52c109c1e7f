import type { Catalog } from "../../model/catalog.ts";
import { isInForce, type Pause, pauseTouches } from "../../model/pause.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Edge, Run } from "../../model/run.ts";
import type { Task } from "../../model/task.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { Step } from "./critical-path.ts";
import { loadHistories } from "./history.ts";
import type { TaskStatus } from "./task-path.ts";

/** A larger run is timed as a whole, unless one of its tasks has a deadline. */
const MOST_TASKS_TIMED = 200;
const MOST_RUNS_AHEAD = 5000;

type OpenTask = TaskStatus & Pick<Task, "runId" | "waitingFor" | "parkedOn">;

export interface RunStep extends Step {
  run: Run | undefined;
  tasks?: { definitions: Pipeline["tasks"]; statuses: OpenTask[] };
}

/** True of a stored run that its dependants still have to wait for. */
const STILL_NEEDED = (run: string): string =>
  `${run}.state <> 'succeeded' and coalesce(${run}.skip, '') not in ('replaced', 'before-start', 'retired')`;

export function pauseOf(
  catalog: Catalog,
  { pipeline, partition }: Pick<Run, "pipeline" | "partition">,
  time: Date,
): Pause | undefined {
  return catalog.pauses.find(
    (pause) => isInForce(pause, time) && pauseTouches(catalog, pause, { pipeline, partition }),
  );
}

/** The unmet edges above these runs, all the way up. */
export async function edgesAbove(sql: Sql, runIds: number[]): Promise<Edge[]> {
  return sql.query<Edge>(
    `with recursive above as (
       select id as child_id, id as parent_id, '' as parent_pipeline, '' as parent_partition,
         null::timestamptz as parent_slot
       from unnest($1::bigint[]) id
       union
       select edges.child_id, parent.id, edges.parent_pipeline, edges.parent_partition, edges.parent_slot
       from (select distinct parent_id from above) below
       join runs child on child.id = below.parent_id and child.state in ('scheduled', 'waiting', 'blocked')
       join edges on edges.child_id = child.id
       left join runs linked on linked.id = edges.parent_id
       left join runs parent on parent.id = coalesce(linked.replaced_by, linked.id, (
         -- Any recent success will do for a fresh edge, so it waits for the newest run that has come due.
         select id from runs where edges.parent_key = 'fresh' and child.state <> 'scheduled'
           and pipeline = edges.parent_pipeline and partition = edges.parent_partition
           and slot is not null and state <> 'scheduled' order by slot desc limit 1))
       where case when parent.id is null then not edges.optional else ${STILL_NEEDED("parent")}
         and not (parent.state = 'skipped' and parent.pipeline = child.pipeline) end
     )
     select * from above where parent_pipeline <> ''`,
    [runIds],
  );
}

/** Runs of the same pipeline and partition that a queued run may have to wait behind. */
function runsAhead(sql: Sql, runs: Run[]): Promise<Run[]> {
  const queued = runs.filter((run) => run.state === "queued");
  if (queued.length === 0) return Promise.resolve([]);
  return sql.query<Run>(
    `select runs.* from (
       select pipeline, partition, max(id) as last_id, max(priority) as priority
       from unnest($1::text[], $2::text[], $3::bigint[], $4::int[]) run (pipeline, partition, id, priority) group by 1, 2
     ) lane join runs using (pipeline, partition)
     where finished_at is null
       and (state = 'running' or state = 'queued' and id < lane.last_id and runs.priority <= lane.priority)
     limit ${MOST_RUNS_AHEAD}`,
    (["pipeline", "partition", "id", "priority"] as const).map((column) => queued.map((run) => run[column])),
  );
}

/** Steps for these runs, joined by these edges. A run's step is under its id. */
export async function stepsOf(
  sql: Sql,
  catalog: Catalog,
  runs: Run[],
  edges: Edge[],
): Promise<Map<number | string, RunStep>> {
  const byTask = ({ pipeline, state }: Run): boolean => {
    const tasks = catalog.pipelines.get(pipeline)?.tasks ?? [];
    const begun = state === "running" || state === "failed";
    return (begun && tasks.length <= MOST_TASKS_TIMED) || tasks.some((task) => task.sla);
  };
  const expected = edges.filter((edge) => edge.parentId === null);
  const historyOf = await loadHistories(sql, [
    ...runs.map((run) => ({ pipeline: run.pipeline, partition: run.partition, byTask: byTask(run) })),
    ...expected.map((edge) => ({ pipeline: edge.parentPipeline, partition: edge.parentPartition })),
  ]);
  const steps = new Map<number | string, RunStep>();
  const add = (
    key: number | string,
    subject: Pick<Run, "pipeline" | "partition" | "slot">,
    run?: Run,
  ): void => {
    const pipeline = catalog.pipelines.get(subject.pipeline);
    const step: RunStep = {
      run,
      pipeline: subject.pipeline,
      partition: subject.partition,
      slot: subject.slot?.getTime() ?? 0,
      parents: [],
      maxActiveRuns: pipeline?.maxActiveRuns ?? (subject.slot ? 1 : 16),
      history: historyOf(subject),
      tasks: run && pipeline && byTask(run) ? { definitions: pipeline.tasks, statuses: [] } : undefined,
      pauseAt: (time) => (isAtWork(step) ? undefined : pauseOf(catalog, subject, new Date(time))),
    };
    steps.set(key, step);
  };
  for (const run of runs) add(run.id, run, run);
  for (const {
    childId,
    parentId,
    parentPipeline: pipeline,
    parentPartition: partition,
    parentSlot: slot,
  } of edges) {
    const key = parentId ?? `${pipeline}\n${partition}\n${slot.getTime()}`;
    if (parentId === null && !steps.has(key)) add(key, { pipeline, partition, slot });
    const parent = steps.get(key);
    if (parent) steps.get(childId)?.parents.push(parent);
  }

  const begun = runs.filter((run) => byTask(run) && (run.state === "running" || run.state === "failed"));
  const tasks = await sql.query<OpenTask>(
    `select run_id, name, state, ready_at, started_at, finished_at, due_at, progress, waiting_for, parked_on
     from tasks where run_id = any ($1)`,
    [begun.map((run) => run.id)],
  );
  for (const task of tasks) steps.get(task.runId)?.tasks?.statuses.push(task);
  return steps;
}

/** A pause lets running tasks finish. */
function isAtWork({ run, tasks }: RunStep): boolean {
  return run?.state === "running" && (tasks?.statuses.some((task) => task.state === "running") ?? true);
}

/** Steps for these runs and for everything they still wait for. */
export async function loadSteps(
  sql: Sql,
  catalog: Catalog,
  runIds: number[],
): Promise<Map<number | string, RunStep>> {
  const edges = await edgesAbove(sql, runIds);
  const ids = new Set([...runIds, ...edges.flatMap((edge) => edge.parentId ?? [])]);
  const runs = await sql.query<Run>("select * from runs where id = any ($1) and state <> 'succeeded'", [
    [...ids],
  ]);
  const ahead = (await runsAhead(sql, runs)).filter((run) => !ids.has(run.id));
  return stepsOf(sql, catalog, [...runs, ...ahead], edges);
}
