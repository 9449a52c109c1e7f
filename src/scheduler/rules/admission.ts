import { earliest } from "../../model/clock.ts";
import type { Run } from "../../model/run.ts";
import type { Limit, Task } from "../../model/task.ts";
import { runLimits, taskLimits } from "./limit-keys.ts";
import type { LimitUse, Snapshot } from "./snapshot.ts";
import { offerTask } from "./task-state.ts";

/** A run or a task that wants to start. */
export interface Candidate {
  subject: Run | Task;
  since: number;
  runId: number;
  limits: Limit[];
}

export function isRun(subject: Run | Task): subject is Run {
  return "id" in subject;
}

export function candidateOf(snapshot: Snapshot, subject: Run | Task): Candidate {
  const { catalog, now } = snapshot;
  const run = isRun(subject) ? subject : snapshot.runOf(subject);
  const { pipeline } = snapshot.graph(run);
  const limits = isRun(subject)
    ? runLimits(catalog, run, pipeline, now)
    : taskLimits(catalog, run, pipeline, snapshot.definitionOf(subject), now, subject.waits);
  const since = (isRun(subject) ? subject.slot : null) ?? subject.readyAt ?? now;
  return { subject, since: since.getTime(), runId: run.id, limits };
}

function useOf(snapshot: Snapshot, key: string): LimitUse {
  const use = snapshot.limits.get(key)!;
  snapshot.unwritten.limits.add(use);
  return use;
}

/** Gives back the places of work that ended, and notes which waiters may now fit. */
export function freePlaces(snapshot: Snapshot): void {
  const { agenda } = snapshot;
  const open = (key: string, places: number): void => {
    agenda.openings.set(key, (agenda.openings.get(key) ?? 0) + places);
  };
  for (const { limit, coolsAt } of agenda.freed.splice(0)) {
    const use = useOf(snapshot, limit.key);
    use.used -= limit.weight ?? 1;
    if (coolsAt !== undefined) use.cooling.push(coolsAt);
    open(limit.key, limit.weight ?? 1);
  }
  for (const key of agenda.unparked.splice(0)) {
    useOf(snapshot, key).parked--;
    open(key, 0);
  }
  for (const key of agenda.openings.keys()) useOf(snapshot, key).dueAt = null;
}

function hasRoom(snapshot: Snapshot, limit: Limit): boolean {
  const use = useOf(snapshot, limit.key);
  const now = snapshot.now.getTime();
  if (use.cooling.length > 0 && use.cooling[0]! <= now)
    use.cooling = use.cooling.filter((time) => time > now);
  return use.used + use.cooling.length + (limit.weight ?? 1) <= limit.capacity;
}

function park(snapshot: Snapshot, subject: Run | Task, limit: Limit): void {
  const use = useOf(snapshot, limit.key);
  use.parked++;
  const cooled = use.cooling[0] === undefined ? undefined : new Date(use.cooling[0]);
  use.dueAt = earliest([cooled, limit.until]) ?? null;
  if (subject.parkedOn === limit.key) return;
  if (isRun(subject)) snapshot.editRun(subject, { parkedOn: limit.key });
  else snapshot.editTask(subject, { parkedOn: limit.key });
}

function letIn(snapshot: Snapshot, { subject, limits }: Candidate): void {
  for (const { key, weight = 1, capacity, window } of limits) {
    useOf(snapshot, key).used += weight;
    if (window === undefined)
      snapshot.capacities.set(key, Math.min(capacity, snapshot.capacities.get(key) ?? capacity));
  }
  if (isRun(subject)) {
    snapshot.editRun(subject, { parkedOn: null });
    snapshot.agenda.admittedRuns.push(subject);
  } else {
    snapshot.editTask(subject, { parkedOn: null, holds: limits });
    offerTask(snapshot, subject);
  }
}

/**
 * The one admission path. The candidates are the newly ready and the first waiters of every key that any of them needs.
 * They go by priority, then age. One that does not fit parks on the key that refused it and keeps later ones off that
 * key, so small tasks cannot starve a large one; it takes no place elsewhere, so unrelated work goes on.
 */
export function admit(snapshot: Snapshot, candidates: Candidate[]): void {
  candidates.sort(
    (a, b) => a.subject.priority - b.subject.priority || a.since - b.since || a.runId - b.runId,
  );
  const unseen = new Map<string, number>();
  for (const { subject } of candidates) {
    if (subject.parkedOn !== null) unseen.set(subject.parkedOn, (unseen.get(subject.parkedOn) ?? 0) + 1);
  }
  const loaded = new Map(unseen);
  const full = new Set<string>();
  for (const candidate of candidates) {
    const { subject, limits } = candidate;
    const from = subject.parkedOn;
    const refusing = limits.filter((limit) => full.has(limit.key) || !hasRoom(snapshot, limit));
    const refused = refusing.find((limit) => limit.key === from) ?? refusing[0];
    if (refused) full.add(refused.key);
    // Waiters that were not loaded may rank ahead of this one: it joins them, and the next pass looks further.
    const behind =
      refused ?? limits.find(({ key }) => !unseen.get(key) && snapshot.limits.get(key)!.parked > 0);
    if (from !== null) {
      unseen.set(from, unseen.get(from)! - 1);
      useOf(snapshot, from).parked--;
    }
    if (behind) park(snapshot, subject, behind);
    else letIn(snapshot, candidate);
  }
  for (const [key, count] of loaded) {
    if (!full.has(key) && snapshot.limits.get(key)!.parked > 0) snapshot.agenda.openings.set(key, 2 * count);
  }
}
