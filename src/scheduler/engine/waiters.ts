import type { Run } from "../../model/run.ts";
import type { Task } from "../../model/task.ts";
import type { Batch } from "./batch.ts";
import { admit, freePlaces, type Candidate, candidateOf, isRun } from "../rules/admission.ts";
import { parkedRuns } from "../tables/runs/load.ts";
import { parkedTasks } from "../tables/tasks/load.ts";

/** The first waiters of each key. Runs wait only for pauses, holds and `maxActiveRuns`; tasks for anything but the latter. */
async function firstWaiters(batch: Batch, pages: [string, number][]): Promise<(Run | Task)[]> {
  const forRuns = pages.filter(([key]) => /^(runs|pause|hold):/.test(key));
  const forTasks = pages.filter(([key]) => !key.startsWith("runs:"));
  return [
    ...(forRuns.length > 0 ? await batch.findRuns((sql) => parkedRuns(sql, forRuns)) : []),
    ...(forTasks.length > 0 ? await batch.findTasks((sql) => parkedTasks(sql, forTasks)) : []),
  ];
}

/** One pass of admission, with the waiters and counts that it needs loaded. False if there was nothing to do. */
export async function admitWaiters(batch: Batch): Promise<boolean> {
  const { snapshot } = batch;
  const { agenda } = snapshot;
  const candidates: Candidate[] = [...agenda.readyRuns, ...agenda.readyTasks].map((ready) =>
    candidateOf(snapshot, ready),
  );
  agenda.readyRuns.clear();
  agenda.readyTasks.clear();
  const touched = [
    ...agenda.freed.map(({ limit }) => limit.key),
    ...agenda.unparked,
    ...agenda.openings.keys(),
  ];
  if (candidates.length === 0 && touched.length === 0) return false;

  const keysOf = (some: Candidate[]): string[] =>
    some.flatMap(({ limits }) => limits.map((limit) => limit.key));
  let keys = [...touched, ...keysOf(candidates)];
  await batch.loadLimits(keys);
  freePlaces(snapshot);
  const openings = new Map(agenda.openings);
  agenda.openings.clear();

  // A waiter may need further keys, whose own waiters it must not overtake.
  const seen = new Set<string>();
  for (;;) {
    const pages: [string, number][] = [];
    for (const key of keys) {
      if (!seen.has(key) && snapshot.limits.get(key)!.parked > 0)
        pages.push([key, (openings.get(key) ?? 0) + 1]);
      seen.add(key);
    }
    if (pages.length === 0) break;
    const waiters = (await firstWaiters(batch, pages)).map((waiter) => candidateOf(snapshot, waiter));
    for (const waiter of waiters) candidates.push(waiter);
    keys = keysOf(waiters);
    await batch.loadLimits(keys);
  }
  const runs = candidates.filter(({ subject }) => isRun(subject));
  const tasks = candidates.filter(({ subject }) => !isRun(subject));
  admit(snapshot, runs);
  if (agenda.admittedRuns.length === 0) {
    admit(snapshot, tasks);
    return true;
  }
  // The first tasks of the runs just admitted may outrank these, so these wait for the next pass.
  for (const { subject } of tasks) if (subject.parkedOn === null) agenda.readyTasks.add(subject as Task);
  for (const [key, places] of openings) if (!key.startsWith("runs:")) agenda.openings.set(key, places);
  return true;
}
