import type { Run } from "../../model/run.ts";
import type { Task } from "../../model/task.ts";
import type { Batch } from "./batch.ts";
import { admit, freePlaces, type Candidate, candidateOf, isRun } from "../rules/admission.ts";

const PAGE = "unnest($1::text[], $2::int[]) as page(key, size)";

/** The first waiters of each key. Runs wait only for pauses and `maxActiveRuns`; tasks for anything but the latter. */
async function firstWaiters(batch: Batch, pages: [string, number][]): Promise<(Run | Task)[]> {
  const valuesFor = (kinds: RegExp): unknown[] | undefined => {
    const chosen = pages.filter(([key]) => kinds.test(key));
    return chosen.length > 0 ? [chosen.map(([key]) => key), chosen.map(([, size]) => size)] : undefined;
  };
  const forRuns = valuesFor(/^(runs|pause):/);
  const forTasks = valuesFor(/^(?!runs:)/);
  const runs =
    forRuns &&
    (await batch.queryRuns(
      `select runs.* from ${PAGE}, lateral (select * from runs where parked_on = page.key
       order by priority, coalesce(slot, ready_at), id limit page.size) runs`,
      forRuns,
    ));
  const tasks =
    forTasks &&
    (await batch.queryTasks(
      `${PAGE}, lateral (select * from tasks where parked_on = page.key
       order by priority, ready_at, run_id, name limit page.size) tasks`,
      forTasks,
    ));
  return [...(runs ?? []), ...(tasks ?? [])];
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
    ...agenda.releases.map(({ limit }) => limit.key),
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
  admit(
    snapshot,
    candidates.filter(({ subject }) => isRun(subject)),
  );
  const tasks = candidates.filter(({ subject }) => !isRun(subject));
  if (agenda.admittedRuns.length === 0) {
    admit(snapshot, tasks);
    return true;
  }
  // The first tasks of the runs just admitted may outrank these, so these wait for the next pass.
  for (const { subject } of tasks) if (subject.parkedOn === null) agenda.readyTasks.add(subject as Task);
  for (const [key, places] of openings) if (!key.startsWith("runs:")) agenda.openings.set(key, places);
  return true;
}
