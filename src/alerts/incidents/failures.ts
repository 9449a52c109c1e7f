import type { Run } from "../../model/run.ts";
import { signatureOf, sortCause } from "./classify.ts";
import {
  addMembers,
  openIncident,
  rediagnose,
  runsBelow,
  type AlertWork,
  type Diagnosis,
  type Member,
} from "./incident-store.ts";

/** True of a run that failed, or that will once its other branches have finished. */
export const HAS_FAILED = (run: string): string =>
  `(${run}.state = 'failed' or ${run}.state = 'running' and ${run}.failed_tasks > 0 and ${run}.stopping is null)`;

interface Failure extends Run {
  task: string | null;
  error: string | null;
  attempts: number | null;
  link: string | null;
  /** An open incident that an earlier generation is the cause of. */
  earlierId: number | null;
  earlierKind: Diagnosis["kind"] | null;
  /** It is that incident's only cause. */
  alone: boolean | null;
}

function newFailures({ tx }: AlertWork, runIds: number[]): Promise<Failure[]> {
  return tx.query(
    `select runs.*, task.name as task, task.error, task.attempts, task.link,
       earlier.id as earlier_id, earlier.kind as earlier_kind, earlier.alone
     from runs
     left join lateral (
       select * from tasks where run_id = runs.id and state = 'failed' order by finished_at, name limit 1
     ) task on true
     left join lateral (
       select incidents.id, kind, not exists (
         select from incident_runs where incident_id = incidents.id and role = 'cause' and run_id <> runs.id) as alone
       from incident_runs join incidents on incidents.id = incident_id
       where run_id = runs.id and role = 'cause' and resolved_at is null order by kind, id desc limit 1
     ) earlier on true
     where runs.id = any ($1) and ${HAS_FAILED("runs")} and not exists (
       select from incident_runs join incidents on incidents.id = incident_id
       where run_id = runs.id and role = 'cause' and generation = runs.generation and kind = 'failure')
     order by runs.id`,
    [runIds],
  );
}

function diagnose({ catalog }: AlertWork, failure: Failure): Diagnosis {
  const error = failure.error ?? failure.reason ?? "It was marked as failed.";
  const set = catalog.pipelines.get(failure.pipeline)?.partitions;
  const values = Object.values((set && catalog.partition(set, failure.partition)?.values) || {});
  return {
    kind: "failure",
    pipeline: failure.pipeline,
    task: failure.task ?? "",
    signature: signatureOf(error, failure, values),
    error,
    attempts: failure.attempts ?? 0,
    link: failure.link,
    cause: sortCause(error),
  };
}

const groupOf = ({ pipeline, task, signature }: Pick<Diagnosis, "pipeline" | "task" | "signature">): string =>
  JSON.stringify([pipeline, task, signature]);

/** Puts each of these runs that has failed into an incident. A failure already recorded is left alone. */
export async function recordFailures(work: AlertWork, runIds: number[]): Promise<void> {
  const failures = runIds.length > 0 ? await newFailures(work, runIds) : [];
  if (failures.length === 0) return;
  const open = await work.tx.query<Diagnosis & { id: number }>(
    "select id, pipeline, task, signature from incidents where resolved_at is null and kind = 'failure' and pipeline = any ($1)",
    [[...new Set(failures.map((failure) => failure.pipeline))]],
  );
  const groups = new Map(open.map((incident) => [groupOf(incident), incident.id]));
  const newest = new Map<number, Diagnosis>();
  const members: Member[] = [];
  for (const failure of failures) {
    const found = diagnose(work, failure);
    const alike = groups.get(groupOf(found));
    // A failed rerun stays in its thread, and a bottleneck that fails carries on in the message that warned of it.
    const own = failure.earlierKind === "failure" || (failure.alone && !alike) ? failure.earlierId : null;
    const incidentId = own ?? alike ?? (await openIncident(work, found));
    if (own === null || own === alike || failure.alone) {
      groups.set(groupOf(found), incidentId);
      newest.set(incidentId, found);
    }
    members.push({ incidentId, role: "cause", run: failure });
  }
  for (const [id, found] of newest) await rediagnose(work, id, found);
  await addMembers(work, members);

  const failedIds = failures.map((failure) => failure.id);
  const affected = [...failedIds, ...(await runsBelow(work, failedIds, failures)).map((run) => run.id)];
  await work.tx.query(
    `with reviewed as (update incidents set review_at = $3 where id = any ($2))
     update deadlines set check_at = least(check_at, $3) where run_id = any ($1) and state = 'open'`,
    [affected, members.map((member) => member.incidentId), work.now],
  );
}
