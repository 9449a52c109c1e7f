import { noteForMetrics, type MetricNote } from "../../reports/metrics/notes.ts";
import { MINUTE } from "../../model/clock.ts";
import { attachToIncidents, type Lateness } from "../incidents/lateness.ts";
import { outlooks } from "./critical-path.ts";
import { outcomeOf, type DeadlineFacts } from "./deadline-outcome.ts";
import { askForReview, type AlertWork } from "../incidents/incident-store.ts";
import { addRepairs } from "./repairs.ts";
import { assessRisk } from "./risk.ts";
import { loadSteps, pauseOf, type RunStep } from "./steps.ts";

const BATCH = 2000;
/** Once raised, a forecast only keeps its message current, and each change to it costs an edit. */
const RAISED_CHECK_INTERVAL = 5 * MINUTE;

interface Deadline extends DeadlineFacts {
  runId: number;
  task: string;
  pipeline: string;
  partition: string;
  generation: number;
  state: "open" | "met" | "missed" | "waived";
  finishedAt: Date | null;
  expectedAt: Date | null;
  fixBy: Date | null;
  atRiskAt: Date | null;
  heldUpBy: string | null;
  incidentId: number | null;
  incidentOver: boolean;
  checkAt: Date | null;
}

function dueOrChanged({ tx, now }: AlertWork, runIds: number[]): Promise<Deadline[]> {
  return tx.query(
    `select due.*, runs.generation, runs.slot, runs.state as run_state, runs.skip, runs.finished_at as run_finished_at,
       tasks.state as task_state, incidents.resolved_at is not null as incident_over,
       least(runs.succeeded_at, case when tasks.state = 'succeeded' then tasks.finished_at end) as done_at
     from (
       (select * from deadlines where check_at <= $2 order by check_at limit ${BATCH})
       union select * from deadlines where run_id = any ($1) and finished_at is null and state <> 'waived'
     ) due
     left join runs on runs.id = due.run_id
     left join tasks on (tasks.run_id, tasks.name) = (due.run_id, due.task)
     left join incidents on incidents.id = due.incident_id
     order by due.due_at, due.run_id`,
    [runIds, now],
  );
}

/** Forecasts the open deadlines, and finds what each newly threatened or missed one is waiting for. */
async function forecast(work: AlertWork, deadlines: Deadline[]): Promise<Lateness[]> {
  if (deadlines.length === 0) return [];
  const { tx, catalog, now } = work;
  const steps = await loadSteps(
    tx,
    catalog,
    deadlines.map((deadline) => deadline.runId),
  );
  await addRepairs(work, [...steps.values()]);
  const results = outlooks([...steps.values()], now.getTime());
  return deadlines.flatMap((deadline): Lateness[] => {
    const { task, dueAt } = deadline;
    const warned = deadline.atRiskAt !== null;
    const step = steps.get(deadline.runId);
    const outlook = step && results.get(step);
    if (!outlook) return deadline.state === "missed" ? [{ deadline, warned }] : [];
    const risk = assessRisk(
      step,
      outlook,
      { task, dueAt: dueAt.getTime(), checkAt: (deadline.checkAt ?? now).getTime() },
      now.getTime(),
    );
    const late = {
      deadline,
      warned,
      bottleneck: risk.bottleneck as RunStep,
      outlook: results.get(risk.bottleneck),
    };
    deadline.expectedAt =
      risk.expectedAt === undefined ? null : new Date(Math.ceil(risk.expectedAt / MINUTE) * MINUTE);
    deadline.fixBy = risk.fixBy === undefined ? null : new Date(risk.fixBy);
    if (deadline.state === "missed") return [late];

    const binding = !pauseOf(catalog, deadline, dueAt);
    // Once raised, it does not take the benefit of the doubt again.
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
  const { services, tx, catalog, now } = work;
  const deadlines = await dueOrChanged(work, changedRunIds);
  if (deadlines.length === 0) return;
  const before = deadlines.map((deadline) => ({ ...deadline }));
  const toForecast: Deadline[] = [];
  for (const deadline of deadlines) {
    deadline.finishedAt = deadline.doneAt;
    if (deadline.state !== "open") continue;
    deadline.state = outcomeOf(deadline, !!pauseOf(catalog, deadline, deadline.dueAt), now);
    const troubled =
      deadline.runFinishedAt !== null || deadline.runState === "blocked" || deadline.incidentId !== null;
    if (
      deadline.state === "missed" ||
      (deadline.state === "open" && (deadline.checkAt! <= now || troubled))
    ) {
      toForecast.push(deadline);
    }
    deadline.checkAt = deadline.state === "open" ? deadline.checkAt : null;
  }
  await attachToIncidents(work, await forecast(work, toForecast));

  await tx.query(
    `update deadlines set state = checked.state, finished_at = "finishedAt", expected_at = "expectedAt",
       fix_by = "fixBy", at_risk_at = "atRiskAt", held_up_by = "heldUpBy", incident_id = "incidentId", check_at = "checkAt"
     from json_to_recordset($1) as checked ("runId" bigint, task text, state text, "finishedAt" timestamptz,
       "expectedAt" timestamptz, "fixBy" timestamptz, "atRiskAt" timestamptz, "heldUpBy" text, "incidentId" bigint,
       "checkAt" timestamptz)
     where (run_id, deadlines.task) = ("runId", checked.task)`,
    [JSON.stringify(deadlines)],
  );
  await askForReview(work, [
    ...new Set([...before, ...deadlines].flatMap((deadline) => deadline.incidentId ?? [])),
  ]);

  const notes = deadlines.flatMap(({ pipeline, state, atRiskAt }, index): MetricNote[] => {
    const was = before[index]!;
    if (state !== was.state && (state === "met" || state === "missed"))
      return [{ kind: "sla", pipeline, result: state }];
    return atRiskAt && !was.atRiskAt ? [{ kind: "sla", pipeline, result: "at_risk" }] : [];
  });
  await noteForMetrics(services, tx, notes);
}
