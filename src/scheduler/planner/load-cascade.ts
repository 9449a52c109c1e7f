import { loadRuns, findWanted } from "../tables/runs/load.ts";
import { Refusal } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { idsOf, type Run, WHOLE_RUN } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type CascadeEdge, type CascadeOptions, type FromTask, refusalOf, rerunFromOf } from "./cascade.ts";
import { edgesBelow } from "../tables/edges.ts";
import { daysIn } from "../../model/calendar/dates.ts";
import { nextSlot, slotsBetween, slotsOnDates, withoutGaps } from "../../model/calendar/timetable.ts";
import { keyBelow, keysFor, type Catalog } from "../../model/catalog.ts";
import { newRun, periodId, type WantedRun, wantedId } from "../../model/runs/new-run.ts";
import { DAY, later } from "../../model/clock.ts";
import { graphOf, type Pipeline } from "../../model/pipeline.ts";
import { eachInSlices, mapInSlices, pagesOf } from "../../platform/slices.ts";
import { edgesOf } from "../../model/schedules/edges.ts";
import { groupedBy } from "../../model/group-by.ts";
import { tasksToRun } from "../../model/runs/task-flow.ts";
import { loadTasksOfRuns } from "../tables/tasks/load.ts";

export interface BackfillRange {
  pipeline: Pipeline;
  /** Empty for every active key. */
  partition: string;
  from: string;
  to: string;
}

function* slotsIn(
  catalog: Catalog,
  { pipeline, partition: key, from, to }: BackfillRange,
  now: Date,
): Iterable<WantedRun> {
  for (const partition of keysFor(catalog, pipeline, key)) {
    const timetable = catalog.timetableOf(pipeline.name, partition);
    for (const slot of timetable ? slotsOnDates(withoutGaps(timetable), from, to) : []) {
      if (slot.at > now) break;
      yield { pipeline, partition, slot };
    }
  }
}

/** The slots of `child` that could need one of the parent's between the two instants. */
function* candidates(
  catalog: Catalog,
  child: Pipeline,
  parents: WantedRun[],
  now: Date,
): Iterable<WantedRun> {
  const slots = parents.map((parent) => parent.slot);
  const from = slots.reduce((first, slot) => Math.min(first, slot.period.start.getTime()), Infinity);
  const to = slots.reduce((last, slot) => Math.max(last, slot.period.end.getTime()), 0);
  const steps = Math.max(...child.after.map(({ offset, last }) => Math.abs(offset) + last)) + 1;
  const keys = new Set(parents.map((parent) => keyBelow(child, parent.partition)));
  for (const partition of keysFor(catalog, child, "")) {
    const timetable = catalog.timetableOf(child.name, partition);
    const rule = timetable?.eras.at(-1)?.rule;
    if (!timetable || !rule || (partition !== "" && !keys.has("") && !keys.has(partition))) continue;
    const step = Math.max(daysIn(rule.cadence), daysIn(slots[0]!.cadence)) * DAY;
    // Its slots may be further apart than its periods are long, as over a weekend.
    let reach = new Date(to);
    for (let count = 0; count < steps && reach < now; count++) reach = nextSlot(timetable, reach)?.at ?? now;
    const end = new Date(Math.min(Math.max(to + steps * step, +reach + 1), now.getTime() + 1));
    for (const slot of slotsBetween(withoutGaps(timetable), later(new Date(from), -step), end))
      yield { pipeline: child, partition, slot };
  }
}

/**
 * The runs of a backfill: its own, and with `downstream` those that need them. One that does not exist yet comes with
 * a negative id. Slots still to come are left to the schedule.
 */
export async function loadBackfill(
  sql: Sql,
  catalog: Catalog,
  now: Date,
  range: BackfillRange,
  options: CascadeOptions,
): Promise<{ targets: Run[]; below: Run[]; links: CascadeEdge[] }> {
  const wanted = new Map<string, WantedRun>();
  const want = (one: WantedRun): void => {
    if (wanted.set(wantedId(one), one).size > LIMITS.runsInRerun) throw tooManyRuns();
  };
  await eachInSlices(slotsIn(catalog, range, now), want);
  const ownCount = wanted.size;

  const pairs = new Map<string, [string, string]>();
  const grown = ownCount > 0 ? [range.pipeline] : [];
  for (const parent of grown) {
    const parents = [...wanted.values()].filter((one) => one.pipeline === parent);
    for (const child of catalog.dependantsOf(parent.name)) {
      if (child === parent || refusalOf(child, options)) continue;
      const before = wanted.size;
      await eachInSlices(candidates(catalog, child, parents, now), (one) => {
        const edges = edgesOf(child, one.partition, one.slot, catalog).filter(
          (edge) => edge.pipeline === parent.name,
        );
        const ids = edges
          .map((edge) => periodId(edge.pipeline, edge.partition, edge.key))
          .filter((id) => wanted.has(id));
        if (ids.length > 0) want(one);
        for (const id of ids) pairs.set(`${id}>${wantedId(one)}`, [id, wantedId(one)]);
      });
      if (wanted.size > before) grown.push(child);
    }
  }

  const runs = new Map<string, Run>();
  for (const page of pagesOf([...wanted.values()]))
    for (const [id, run] of await findWanted(sql, page)) runs.set(id, run);
  const all = await mapInSlices(wanted, ([id, one], index) => {
    if (!runs.has(id)) runs.set(id, newRun(catalog, now, { ...one, id: -1 - index, origin: "backfill" }));
    return runs.get(id)!;
  });
  const links = await mapInSlices(pairs.values(), ([parent, child]) => ({
    parentId: runs.get(parent)!.id,
    childId: runs.get(child)!.id,
  }));
  return { targets: all.slice(0, ownCount), below: all.slice(ownCount), links };
}

const MOST_EDGES = 10 * LIMITS.runsInRerun;

export function tooManyRuns(): Refusal {
  return new Refusal(
    "too_large",
    `That reaches more than ${LIMITS.runsInRerun} runs. Take a shorter range, or leave pipelines out.`,
  );
}

type StoredLink = CascadeEdge & { tasks?: string[] | null };

/** Marks the edges that need only tasks which a rerun of the targets would keep. */
export async function withKeptTasks(
  sql: Sql,
  catalog: Catalog,
  targets: Run[],
  links: StoredLink[],
  fromTask: FromTask | undefined,
): Promise<CascadeEdge[]> {
  const awaited = new Set(links.flatMap(({ parentId, tasks }) => (tasks ? parentId : [])));
  const runs = targets.filter((run) => awaited.has(run.id) && rerunFromOf(run, fromTask) !== WHOLE_RUN);
  if (runs.length === 0) return links;
  const rows = groupedBy(await loadTasksOfRuns(sql, idsOf(runs)), (task) => task.runId);
  const kept = new Set<string>();
  for (const run of runs) {
    const pipeline = catalog.pipelines.get(run.pipeline);
    if (!pipeline) continue;
    const tasks = new Map(rows.get(run.id)?.map((task) => [task.name, task]));
    const { toRun } = tasksToRun(graphOf(pipeline), tasks, (name) => name === rerunFromOf(run, fromTask));
    for (const { name } of pipeline.tasks) if (!toRun.has(name)) kept.add(`${run.id} ${name}`);
  }
  return links.map((link) => ({
    ...link,
    kept: link.tasks?.every((name) => kept.has(`${link.parentId} ${name}`)),
  }));
}

/** Every run below these whose slot has come, and the edges that lead to them. */
export async function loadDownstream(sql: Sql, runs: Run[]): Promise<{ below: Run[]; links: StoredLink[] }> {
  const ids = runs.filter((run) => run.id > 0).map((run) => run.id);
  const links = await edgesBelow(sql, ids, MOST_EDGES + 1);
  if (links.length > MOST_EDGES) throw tooManyRuns();
  const below = await loadRuns(sql, [...new Set(links.map((link) => link.childId))]);
  return { below: below.filter((run) => run.state !== "scheduled"), links };
}
