import { authorize } from "../access/permissions.ts";
import { addDays, firstDateOf } from "../calendar/dates.ts";
import { dateIn, timeIn } from "../calendar/zones.ts";
import { DAY, later } from "../model/clock.ts";
import { LIMITS } from "../model/limits.ts";
import { loadRuns, loadTasks } from "../engine/queries.ts";
import { pendingTask } from "../engine/rules/task-state.ts";
import type { Actor } from "../model/actor.ts";
import { Refusal } from "../model/errors.ts";
import type { Pipeline } from "../model/pipeline.ts";
import { isFinalRun, type Run, type RunState } from "../model/run.ts";
import type { TaskDetail } from "../model/task.ts";
import type { Services } from "../services.ts";
import { findPartitionOf, findPipeline } from "./names.ts";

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

export interface RunQuery {
  pipeline: string;
  partition?: string | undefined;
  /** With `to`, a range. */
  date?: string | undefined;
  to?: string | undefined;
  /** `HH:MM` in the run's zone. */
  time?: string | undefined;
}

// How far back "the one that needs attention" looks, in runs.
const RECENT = 200;
const ATTENTION: Partial<Record<RunState, number>> = {
  failed: 1,
  blocked: 2,
  running: 3,
  waiting: 4,
  queued: 5,
};

async function mostPressing(services: Services, pipeline: string, partition: string | null): Promise<Run[]> {
  const recent = await services.db.search<Run>(
    `select * from runs where pipeline = $1 and ($2::text is null or partition = $2) order by id desc limit ${RECENT}`,
    [pipeline, partition],
  );
  const timeOf = (run: Run): number => (run.slot ?? run.createdAt).getTime();
  recent.sort((a, b) => timeOf(b) - timeOf(a) || b.id - a.id);
  const latest = recent.find((run) => run.state !== "scheduled");
  // An old failure that everyone has moved on from is not what "the run" means.
  const since = latest ? timeOf(latest) - 2 * DAY : 0;
  const rank = (run: Run): number =>
    (timeOf(run) < since ? undefined : ATTENTION[run.state]) ?? (run.state === "scheduled" ? 9 : 8);
  return recent.sort((a, b) => rank(a) - rank(b)).slice(0, 1);
}

/** The runs that a person means, oldest first. With no date: the one that needs attention, or else the latest. */
export async function findRuns(services: Services, actor: Actor, query: RunQuery): Promise<Run[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  const catalog = await services.engine.catalog();
  const pipeline = findPipeline(catalog, query.pipeline);
  const partition = query.partition ? findPartitionOf(catalog, pipeline, query.partition) : null;
  const { date, time } = query;
  if (date === undefined && time === undefined) return mostPressing(services, pipeline.name, partition);
  const now = services.clock.now();
  const [from, to] = date
    ? [date, query.to ?? date]
    : [dateIn(later(now, -2 * DAY), "UTC"), dateIn(later(now, DAY), "UTC")];
  const find = (first: string, last: string): Promise<Run[]> =>
    services.db.search<Run>(
      `select * from runs where pipeline = $1 and ($2::text is null or partition = $2) and date between $3 and $4
       order by coalesce(slot, created_at), partition, id limit ${LIMITS.runsInRerun + 1}`,
      [pipeline.name, partition, first, last],
    );
  let runs = await find(from, to);
  const cadence = catalog.timetableOf(pipeline.name, partition ?? "")?.eras.at(-1)?.rule?.cadence;
  if (runs.length === 0 && (cadence === "week" || cadence === "month")) {
    runs = await find(firstDateOf(cadence, from), addDays(firstDateOf(cadence, to, 1), -1));
  }
  // Ad hoc runs of a slotted pipeline stand for no date.
  if (runs.some((run) => run.slot)) runs = runs.filter((run) => run.slot);
  if (time === undefined) return runs;
  runs = runs.filter((run) => timeIn(run.slot ?? run.createdAt, run.zone) === time);
  if (date) return runs;
  const lastDate = runs.findLast((run) => run.state !== "scheduled")?.date;
  return runs.filter((run) => run.date === lastDate);
}
