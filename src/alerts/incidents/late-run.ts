import type { Alert, IncidentCause, Incident } from "../../model/incident.ts";
import { pauseOf, type Pause } from "../../model/pause.ts";
import { idsOf, pipelinesOf, type Run } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { loadRunsUnordered } from "../../scheduler/tables/runs/load.ts";
import { lastParentsOf } from "../../scheduler/tables/runs/waiting.ts";
import type { Outlook } from "../forecast/critical-path.ts";
import { loadHistories, usual } from "../forecast/history.ts";
import type { Deadline } from "../tables/deadlines/tracked.ts";
import { openIncident, unresolvedIncidents, updateIncident } from "../tables/incidents/incidents.ts";
import {
  addMembers,
  candidatesFor,
  causesOf,
  type Candidate,
  type Member,
} from "../tables/incidents/members.ts";
import type { AlertWork } from "../work.ts";
import { recordFailures } from "./failed-run.ts";
import type { RunStep } from "../forecast/steps.ts";
import { assessRuns } from "./run-details.ts";
import type { Source } from "./sources.ts";
import { durationText } from "../../model/text/words.ts";

const MOST_PARENTS_FOLLOWED = 50;

/** A deadline that is held up, at risk or missed. One whose run has since succeeded has no bottleneck left. */
export interface Lateness {
  deadline: Deadline;
  /** It had been called at risk before this check. */
  warned: boolean;
  bottleneck?: RunStep;
  /** The bottleneck's own. */
  outlook?: Outlook | undefined;
  /** It is not at risk yet: a failure holds it up, but should be put right in time. */
  hasTime?: boolean;
}

interface Suspect {
  run: Run;
  /** When it ended or should end, in epoch milliseconds. */
  end: number;
}

/**
 * Follows late runs up through parents that have finished, for as long as the parent lost more time than the run
 * did itself. Forty children of one slow parent so lead to that parent, and make one incident.
 */
async function rootCauses(sql: Sql, suspects: Suspect[]): Promise<Map<number, Run>> {
  const blamed = new Map<number, Run>();
  let level = suspects;
  for (let depth = 0; depth < MOST_PARENTS_FOLLOWED && level.length > 0; depth++) {
    const runs = level.map(({ run }) => run);
    const parents = await lastParentsOf(sql, idsOf(runs));
    if (parents.length === 0) break;
    const historyOf = await loadHistories(sql, [...parents, ...runs]);
    const lastParents = new Map(parents.map((parent) => [parent.childId, parent]));
    level = level.flatMap(({ run, end }) => {
      const parent = lastParents.get(run.id);
      if (!parent || !run.readyAt) return [];
      const parentEnd = parent.finishedAt!.getTime();
      const usualEnd = (parent.slot ?? parent.createdAt).getTime() + usual(historyOf(parent).lags);
      const inherited = parentEnd - Math.max(usualEnd, run.slot?.getTime() ?? 0);
      const own = end - run.readyAt.getTime() - usual(historyOf(run).work);
      if (inherited <= Math.max(0, own)) return [];
      blamed.set(run.id, parent);
      return [{ run: parent, end: parentEnd }];
    });
  }
  const rootOf = (run: Run): Run => (blamed.has(run.id) ? rootOf(blamed.get(run.id)!) : run);
  return new Map(suspects.map(({ run }) => [run.id, rootOf(run)]));
}

interface Blamed extends Lateness {
  root: Pick<Run, "pipeline" | "partition">;
  run: Run | undefined;
}

async function blame({ tx, now }: AlertWork, late: Lateness[]): Promise<Blamed[]> {
  const finished = late.flatMap(({ deadline, bottleneck }) => (bottleneck ? [] : deadline.runId));
  const done = await loadRunsUnordered(tx, finished);
  const doneById = new Map(done.map((run) => [run.id, run]));
  const heads = late.map(({ deadline, bottleneck }) =>
    bottleneck ? bottleneck.run : doneById.get(deadline.runId),
  );
  const suspects = heads.flatMap((run, index) => {
    const { outlook } = late[index]!;
    const end = outlook?.finish ?? (run?.finishedAt ?? now).getTime();
    return run && !outlook?.stuck && !outlook?.pause ? [{ run, end }] : [];
  });
  const roots = await rootCauses(tx, suspects);
  return late.map((one, index) => {
    const head = heads[index];
    const run = head && (roots.get(head.id) ?? head);
    return { ...one, run, root: run ?? one.bottleneck ?? one.deadline };
  });
}

/** The incident about this very run, even if resolved; else one that its pipeline has open. */
function incidentFor(
  { deadline, warned, root, run, outlook }: Blamed,
  candidates: Candidate[],
): Candidate | undefined {
  const canTell = ({ id, kind, pipeline, resolvedAt, resolvedBy }: Candidate): boolean => {
    const mayReopen = !resolvedBy && (kind === "late" || !!outlook?.stuck);
    if (!resolvedAt || mayReopen) return true;
    // An incident that cannot reopen can be neither acknowledged nor escalated. So it does not take another
    // pipeline's miss that still needs someone, and a failure's does not take a first warning.
    if (deadline.state === "missed" && outlook && deadline.pipeline !== pipeline) return false;
    return kind === "late" || (warned && id === deadline.incidentId);
  };
  const open = candidates.filter(({ pipeline, resolvedAt }) => pipeline === root.pipeline && !resolvedAt);
  return (
    candidates.find((candidate) => run && candidate.runIds.includes(run.id) && canTell(candidate)) ??
    open.find(
      ({ kind, partitions }) =>
        kind === "late" || (run?.state !== "succeeded" && partitions.includes(root.partition)),
    )
  );
}

/** Sets each deadline's `incidentId` and `heldUpBy` to its root cause, opening an incident only if that has none. */
export async function attachToIncidents(work: AlertWork, late: Lateness[]): Promise<void> {
  if (late.length === 0) return;
  const { tx, catalog, now } = work;
  const blamed = await blame(work, late);
  const rootIds = blamed.flatMap(({ run }) => run?.id ?? []);
  // A deadline can be checked before the failure that threatens it has been read, and the failure must be the incident.
  await recordFailures(work, rootIds);
  const candidates = await candidatesFor(tx, pipelinesOf(blamed.map(({ root }) => root)), rootIds);
  const inUse = await unresolvedIncidents(tx, {
    ids: late.flatMap(({ deadline }) => deadline.incidentId ?? []),
  });
  const stillOpen = new Map(inUse.map(({ id, name }) => [id, name]));
  const alerts = new Map<number, Alert>();
  const members: Member[] = [];

  for (const one of blamed) {
    const { deadline, root, run, bottleneck, outlook } = one;
    const heldBy = outlook?.stuck && bottleneck?.heldBy;
    let incident = heldBy ? { id: heldBy, kind: "outside" as const } : incidentFor(one, candidates);
    // The bottleneck moves down the path as work finishes. The deadline keeps its open incident, unless to join a failure.
    const openAbout = stillOpen.get(deadline.incidentId!);
    if (openAbout && incident?.id !== deadline.incidentId && (incident?.kind ?? "late") === "late") {
      deadline.heldUpBy ??= openAbout;
      continue;
    }
    const pause = outlook?.pause ?? (outlook?.stuck && pauseOf(catalog, root, now));
    const { task, ...holdup } = holdupOf(run, bottleneck, pause);
    const { pipeline } = root;
    const labels = { pipeline, task, team: catalog.pipelines.get(pipeline)?.team };
    const alert: Alert = { source: "late", labels, fingerprint: "", attempts: 0, link: null, ...holdup };
    if (!incident) {
      const id = await openIncident(tx, alert, now);
      const opened: Candidate = {
        id,
        kind: "late",
        pipeline,
        resolvedAt: null,
        resolvedBy: null,
        runIds: [],
        partitions: [],
      };
      candidates.push(opened);
      incident = opened;
    }
    if (incident.kind === "late") {
      alerts.set(incident.id, alert);
      if (run) members.push({ incidentId: incident.id, role: "cause", run });
    }
    members.push({ incidentId: incident.id, role: "held", run: { ...deadline, id: deadline.runId } });
    deadline.incidentId = incident.id;
    deadline.heldUpBy = one.hasTime ? null : root.pipeline;
  }
  for (const [id, alert] of alerts) await updateIncident(tx, id, alert, now);
  await addMembers(tx, members, now);
}

export const lateRun: Source = {
  summary: "is late",
  alertKind: "sla",
  async assess(work, incident) {
    const { details, record } = await assessRuns(work, incident, await causesOf(work.tx, incident));
    const pending = details.deadlines.some((deadline) => deadline.pending);
    return { details: { ...details, rerunning: 0 }, record, recovered: !pending, relapsed: pending };
  },
};

/** `error` is a sentence that stays true while the holdup lasts, so that it needs no edit each minute. */
type Holdup = Pick<Incident, "task" | "error" | "cause">;

function ofRunning({ tasks, history }: RunStep): Holdup {
  const open = tasks?.statuses ?? [];
  const task = ["running", "retrying", "queued"].flatMap(
    (state) => open.find((one) => one.state === state) ?? [],
  )[0];
  const said = (error: string, cause: IncidentCause): Holdup => ({ task: task?.name ?? "", error, cause });
  if (task?.state === "retrying")
    return said(`${task.name} has failed and is waiting to try again.`, "unknown");
  if (task?.parkedOn) return said(`${task.name} is waiting for a free place (${task.parkedOn}).`, "capacity");
  if (task?.state === "queued") return said(`No worker has taken ${task.name} yet.`, "capacity");

  const typical = usual(history.tasks.get(task?.name ?? "")?.work ?? history.work);
  const comparison = typical > 0 ? ` It usually takes ${durationText(typical)}.` : "";
  if (task?.waitingFor)
    return said(`${task.name} is waiting for ${task.waitingFor}.${comparison}`, "upstream");
  return said(`${task?.name ?? "It"} is still running.${comparison}`, "timeout");
}

/** Why the bottleneck is not done, or was not done in time. */
function holdupOf(run: Run | undefined, step: RunStep | undefined, pause: Pause | undefined): Holdup {
  const said = (error: string, cause: IncidentCause): Holdup => ({ task: "", error, cause });
  if (run?.state === "succeeded") {
    if (run.generation > 1) return said("It was rerun and finished late.", "unknown");
    const took = run.startedAt
      ? `, after running for ${durationText(run.finishedAt!.getTime() - run.startedAt.getTime())}`
      : "";
    return said(`It finished late${took}.`, "timeout");
  }
  if (run?.state === "failed")
    return said("It failed, and its incident was closed without a rerun.", "unknown");
  const withReason = (text: string): string => `${text} ${run?.reason ?? ""}`.trim();
  if (run?.state === "cancelled" || run?.state === "skipped")
    return said(withReason(`It was ${run.state}.`), run.skip === "missed" ? "infrastructure" : "paused");
  if (pause) return said(`It is paused${pause.reason ? `: ${pause.reason}` : "."}`, "paused");
  if (run?.state === "running" && step) return ofRunning(step);
  if (!run || run.state === "scheduled")
    return said("It has not started, and too little time is left after it.", "timeout");
  return said(withReason("It has not started."), run.state === "queued" ? "capacity" : "upstream");
}
