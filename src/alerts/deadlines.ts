import { runInSlices } from "../platform/slices.ts";
import { pauseOf } from "../model/pause.ts";
import { later, MINUTE } from "../model/clock.ts";
import { inSavepoints, SET_ASIDE_FOR } from "../platform/storage/isolate.ts";
import { idsOf } from "../model/run.ts";
import { noteForMetrics, type MetricNote } from "./tables/metric-notes.ts";
import { failedAt, forecasting } from "./forecast/critical-path.ts";
import { assessRisk } from "./forecast/risk.ts";
import { loadSteps, type RunStep } from "./forecast/steps.ts";
import { attachToIncidents, type Lateness } from "./incidents/late-run.ts";
import {
  deadlinesToCheck,
  saveDeadlines,
  type Deadline,
  deleteOrphanedDeadlines,
  postponeChecks,
  recheckAllDeadlines,
  syncDeadlines,
  type TaskDeadline,
} from "./tables/deadlines/tracked.ts";
import { askForReview } from "./tables/incidents/incidents.ts";
import { leftFailed, loadRepairs } from "./tables/incidents/reported.ts";
import type { AlertWork } from "./work.ts";
import { deadlineAfter, slotDeadline } from "../model/calendar/deadlines.ts";
import type { Catalog } from "../model/catalog.ts";
import type { Sla } from "../model/pipeline.ts";
import { allUnstartedRuns, runsWithLastParent } from "../scheduler/tables/runs/alerting.ts";

/** After its warning, a deadline is checked only to keep the message current, and each change costs an edit. */
const RAISED_CHECK_INTERVAL = 5 * MINUTE;

async function taskDeadlines({ tx, catalog }: AlertWork, runIds: number[]): Promise<TaskDeadline[]> {
  const timed = [...catalog.pipelines].flatMap(([name, { tasks }]) =>
    tasks.some(({ sla }) => sla) ? name : [],
  );
  const runs = timed.length > 0 ? await runsWithLastParent(tx, runIds, timed) : [];
  return runs.flatMap(({ id, pipeline, slot, zone, createdAt, lastParent }) => {
    const definition = catalog.pipelines.get(pipeline)!;
    const needs = lastParent ? [{ pipeline: "", key: "", slot: lastParent }] : [];
    const dueOf = (sla: Sla): Date =>
      slot ? slotDeadline(definition, sla, { at: slot, zone }, needs) : deadlineAfter(sla, createdAt, zone);
    return definition.tasks.flatMap(({ name, sla }) => (sla ? [{ id, task: name, due: dueOf(sla) }] : []));
  });
}

export async function trackDeadlines(work: AlertWork, runIds: number[]): Promise<void> {
  if (runIds.length > 0) await syncDeadlines(work.tx, runIds, await taskDeadlines(work, runIds), work.now);
}

/** A new definition can move or remove runs that have not started, and a pause or hold changes every forecast. */
export async function retrackDeadlines(work: AlertWork, before: Catalog | undefined): Promise<void> {
  const { tx, catalog, now } = work;
  await inSavepoints(work, "a run's deadlines", idsOf(await allUnstartedRuns(tx)), (ids) =>
    trackDeadlines(work, ids),
  );
  await deleteOrphanedDeadlines(tx);
  if (JSON.stringify([catalog.pauses, catalog.holds]) !== JSON.stringify([before?.pauses, before?.holds]))
    await recheckAllDeadlines(tx, now);
}

/** Nobody expected the work by its deadline any more. A slot lost to an outage was still expected. */
function isExcused({ runState, skip, runFinishedAt, slot, dueAt }: Deadline): boolean {
  if (runState === null || skip === "paused" || skip === "before-start" || skip === "retired") return true;
  const droppedInTime = runFinishedAt !== null && runFinishedAt <= dueAt;
  return (
    droppedInTime &&
    (skip === "marked" ||
      skip === "replaced" ||
      skip === "nothing-to-do" ||
      (runState === "cancelled" && !slot))
  );
}

function outcomeOf(facts: Deadline, pausedWhenDue: boolean, now: Date): Deadline["state"] {
  if (facts.taskState === "skipped") return "waived";
  if (facts.doneAt && facts.doneAt <= facts.dueAt) return "met";
  if (isExcused(facts)) return "waived";
  if (now < facts.dueAt) return "open";
  return pausedWhenDue ? "waived" : "missed";
}

/** Gives each failed step the past repairs to judge it by. */
async function addRepairs({ tx, catalog, now }: AlertWork, steps: RunStep[]): Promise<void> {
  const failed = steps.filter(failedAt);
  if (failed.length === 0) return;
  const teamOf = ({ pipeline }: RunStep): string => catalog.pipelines.get(pipeline)?.team ?? "";
  const repairs = await loadRepairs(tx, failed.map(teamOf), now);
  const abandoned = await leftFailed(tx, idsOf(failed.map(({ run }) => run!)));
  for (const step of failed) if (!abandoned.has(step.run!.id)) step.repairs = repairs.get(teamOf(step));
}

/** Forecasts the open deadlines, and finds what each newly threatened or missed one is waiting for. */
async function forecast(work: AlertWork, deadlines: Deadline[]): Promise<Lateness[]> {
  if (deadlines.length === 0) return [];
  const { tx, catalog, now } = work;
  const runIds = deadlines.map((deadline) => deadline.runId);
  const steps = await loadSteps(tx, catalog, runIds);
  await addRepairs(work, [...steps.values()]);
  const results = await runInSlices(forecasting([...steps.values()], now.getTime()));
  return deadlines.flatMap((deadline): Lateness[] => {
    const { task, dueAt } = deadline;
    const warned = deadline.atRiskAt !== null;
    const step = steps.get(deadline.runId);
    const outlook = step && results.get(step);
    if (!outlook) return deadline.state === "missed" ? [{ deadline, warned }] : [];
    const watch = { task, dueAt: +dueAt, checkAt: +(deadline.checkAt ?? now) };
    const risk = assessRisk(step, outlook, watch, +now);
    const bottleneck = risk.bottleneck as RunStep;
    const late = { deadline, warned, bottleneck, outlook: results.get(bottleneck) };
    deadline.expectedAt =
      risk.expectedAt === undefined ? null : new Date(Math.ceil(risk.expectedAt / MINUTE) * MINUTE);
    deadline.fixBy = risk.fixBy === undefined ? null : new Date(risk.fixBy);
    if (deadline.state === "missed") return [late];

    const binding = !pauseOf(catalog, deadline, dueAt);
    // After a warning, stuck work counts as a risk even if it is usually repaired in time.
    const raised = binding && (risk.atRisk || (!!outlook.stuck && warned));
    if (raised) deadline.atRiskAt ??= now;
    // `atRiskAt` stays as history. With no forecast to go by, the risk lasts as long as its incident.
    else if (deadline.expectedAt ? deadline.expectedAt <= deadline.dueAt : deadline.incidentOver)
      deadline.heldUpBy = null;
    const checkAt = deadline.atRiskAt
      ? Math.max(risk.checkAt, now.getTime() + RAISED_CHECK_INTERVAL)
      : risk.checkAt;
    deadline.checkAt = new Date(Math.min(checkAt, deadline.dueAt.getTime()));
    if (raised) return [late];
    return binding && outlook.stuck ? [{ ...late, hasTime: true }] : [];
  });
}

/** Decides the deadlines that have come due, and those of runs that have just changed. */
export async function checkDeadlines(work: AlertWork, changedRunIds: number[]): Promise<void> {
  const { tx, now } = work;
  const due = await deadlinesToCheck(tx, changedRunIds, now);
  const bad = await inSavepoints(work, "a deadline", due, (some) => decideDeadlines(work, some));
  if (bad.length > 0) await postponeChecks(tx, bad, later(now, SET_ASIDE_FOR));
}

async function decideDeadlines(work: AlertWork, before: Deadline[]): Promise<void> {
  const { services, tx, catalog, now } = work;
  const deadlines = before.map((deadline) => ({ ...deadline }));
  const toForecast: Deadline[] = [];
  for (const deadline of deadlines) {
    deadline.finishedAt = deadline.doneAt;
    if (deadline.state !== "open") {
      // It has a check only if an earlier one failed and was postponed.
      deadline.checkAt = null;
      continue;
    }
    deadline.state = outcomeOf(deadline, !!pauseOf(catalog, deadline, deadline.dueAt), now);
    const troubled =
      deadline.runFinishedAt !== null || deadline.runState === "blocked" || deadline.incidentId !== null;
    const isDue = deadline.state === "open" && (deadline.checkAt! <= now || troubled);
    if (isDue || deadline.state === "missed") toForecast.push(deadline);
    deadline.checkAt = deadline.state === "open" ? deadline.checkAt : null;
  }
  await attachToIncidents(work, await forecast(work, toForecast));

  await saveDeadlines(tx, deadlines);
  const incidentIds = [...before, ...deadlines].flatMap((deadline) => deadline.incidentId ?? []);
  await askForReview(tx, [...new Set(incidentIds)], now);

  const notes = deadlines.flatMap(({ pipeline, state, atRiskAt }, index): MetricNote[] => {
    const was = before[index]!;
    if (state !== was.state && (state === "met" || state === "missed"))
      return [{ kind: "sla", pipeline, result: state }];
    return atRiskAt && !was.atRiskAt ? [{ kind: "sla", pipeline, result: "at_risk" }] : [];
  });
  await noteForMetrics(services, tx, notes);
}
