import { type Actor, authorize } from "../../model/permissions.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { type ItemPage, loadItems, loadTasks } from "../../scheduler/tables/tasks/load.ts";
import { type ItemDetail, pendingTask, type TaskDetail } from "../../model/task.ts";
import { noSuchRun, Refusal } from "../../model/errors.ts";
import { graphOf, type Pipeline } from "../../model/pipeline.ts";
import { isFinalRun, type Run } from "../../model/run.ts";
import { runLabel } from "../../model/calendar/labels.ts";
import { Explainer, type Reason, stateText } from "../../scheduler/index.ts";
import type { Services } from "../../services.ts";
import { findPipeline, findTask } from "../../model/grammar/names.ts";
import { filterRuns, type RunFilter } from "../../scheduler/tables/runs/lookups.ts";
import { wasEverRegistered } from "../../scheduler/tables/catalog.ts";
import { loadParentEdges } from "../../scheduler/tables/edges.ts";
import { edgeStatus, parentText } from "../../model/runs/dependencies.ts";
import { loadRerun } from "../../scheduler/tables/reruns.ts";
import { getCatalog } from "../pipelines/catalog.ts";
import { type Culprit, loadCulprits } from "../../alerts/tables/incidents/lists.ts";
import { countItems } from "../../scheduler/tables/tasks/items.ts";

export interface RunDetail {
  run: Run;
  /** The definition that the run has. */
  pipeline: Pipeline;
  /** In the definition's order. Empty for a run that was skipped, or whose details were pruned. */
  tasks: TaskDetail[];
}

/** Leaves out those that do not exist. */
export async function runsById(services: Services, actor: Actor, ids: number[]): Promise<Run[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return loadRuns(services.db, ids);
}

/** The same, but refuses if none exists. */
export async function getRuns(services: Services, actor: Actor, ids: number[]): Promise<[Run, ...Run[]]> {
  const [first, ...others] = await runsById(services, actor, ids);
  if (!first) throw noSuchRun(ids[0] ?? 0);
  return [first, ...others];
}

export async function getRun(services: Services, actor: Actor, id: number): Promise<RunDetail> {
  const [run] = await getRuns(services, actor, [id]);
  const pipeline = await services.engine.definition(run.version);
  const stored = new Map((await loadTasks(services.db, id)).map((task) => [task.name, task]));
  const maps = pipeline.tasks.flatMap(
    ({ name, forEach }) => (forEach !== undefined && stored.get(name)) || [],
  );
  const counts = maps.length > 0 ? await countItems(services.db, id) : undefined;
  for (const map of maps) {
    if (map.attempts > 0) map.items = counts!.get(map.name) ?? (map.state === "succeeded" ? {} : undefined);
  }
  const tasks = pipeline.tasks.flatMap(({ name, queue }) => {
    return (
      stored.get(name) ??
      (isFinalRun(run.state) ? [] : { ...pendingTask(run, name, queue), output: null, progress: null })
    );
  });
  return { run, pipeline, tasks };
}

/** A page of one map's items, in the order of its list. */
export async function listItems(
  services: Services,
  actor: Actor,
  { runId, task, ...page }: ItemPage & { runId: number; task: string },
): Promise<ItemDetail[]> {
  const [run] = await getRuns(services, actor, [runId]);
  const pipeline = await services.engine.definition(run.version);
  const name = findTask(pipeline, task);
  if (graphOf(pipeline).tasks.get(name)!.forEach === undefined)
    throw new Refusal("invalid", `${name} has no "forEach", and so no items.`);
  return loadItems(services.db, { runId, name }, page);
}

/** A pipeline that was removed still has its runs. */
async function pipelineName({ engine, db }: Services, typed: string): Promise<string> {
  const catalog = await engine.catalog();
  const removed = !catalog.pipelines.has(typed) && (await wasEverRegistered(db, typed));
  return removed ? typed : findPipeline(catalog, typed).name;
}

/** Newest first. Runs whose slot is still to come are listed only when asked for by state or date. */
export async function listRuns(
  services: Services,
  actor: Actor,
  filter: RunFilter,
): Promise<{ runs: Run[]; next: string | null }> {
  authorize(services.project.settings, actor, { kind: "read" });
  const { cursor, limit = 100 } = filter;
  if (cursor !== undefined && !/^\d{1,15}$/.test(cursor)) {
    throw new Refusal("invalid", 'The cursor must be the "next" of an earlier reply.');
  }
  const pipeline = filter.pipeline === undefined ? undefined : await pipelineName(services, filter.pipeline);
  const rows = await filterRuns(services.db, { ...filter, pipeline, limit: limit + 1 });
  const runs = rows.slice(0, limit);
  return { runs, next: rows.length > limit ? String(runs.at(-1)!.id) : null };
}

export interface Explanation {
  run: Run;
  /** Such as "viewership-report (5 Mar) is blocked." */
  summary: string;
  causes: Reason[];
}

/** What a run waits for, or why it ended as it did, down to the root cause. */
export async function why(services: Services, actor: Actor, asked: { runId: number }): Promise<Explanation> {
  const [run] = await getRuns(services, actor, [asked.runId]);
  const causes = await new Explainer(services, await services.engine.catalog()).causesOf(run);
  const notes = `${run.partial ? ", without some of its parents' slots" : ""}${run.stale ? ", and is stale" : ""}`;
  return { run, summary: `${runLabel(run)} ${stateText(run)}${notes}.`, causes };
}

/** The runs of a pipeline that a rerun asked its owners about, and that are stale still. */
export async function runsAskedAbout(
  services: Services,
  actor: Actor,
  asked: { id: string; pipeline: string },
): Promise<Run[]> {
  const pipeline = findPipeline(await services.engine.catalog(), asked.pipeline);
  authorize(services.project.settings, actor, { kind: "run", pipeline });
  const stored = await loadRerun(services.db, asked.id);
  const runs = await loadRuns(services.db, stored?.askedRunIds ?? []);
  const stale = runs.filter((run) => run.pipeline === pipeline.name && run.stale && isFinalRun(run.state));
  if (stale.length > 0) return stale;
  throw new Refusal("conflict", `${pipeline.name} is no longer stale, or is being rerun already.`);
}

/** In words, the parents outside these runs that would block them if they ran again now. */
export async function blockersOf(services: Services, actor: Actor, runs: Run[]): Promise<string[]> {
  const catalog = await getCatalog(services, actor);
  const byId = new Map(runs.map((run) => [run.id, run]));
  const blocking = (await loadParentEdges(services.db, [...byId.keys()])).filter(
    (link) => !byId.has(link.parentId!) && edgeStatus(catalog, byId.get(link.childId)!, link) === "blocking",
  );
  const parents = new Map(blocking.map((link) => [link.parentId, link]));
  return [...parents.values()].map((link) => parentText(catalog, link));
}

/** Those of the runs that failed or were cancelled, with who has acknowledged each one's incident. */
export function culpritsAmong(services: Services, actor: Actor, ids: number[]): Promise<Culprit[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return loadCulprits(services.db, ids);
}
