import type { Alert, Incident } from "../../model/incident.ts";
import { gaveUpOnParent, idsOf, pipelinesOf } from "../../model/run.ts";
import { HEARTBEAT_JOB, heartbeatTaskOf } from "../../model/runs/heartbeat.ts";
import { failedItemsText } from "../../model/runs/items.ts";
import { firstFailedItems, itemTotals } from "../../scheduler/tables/tasks/items.ts";
import { runsBelow, type RunRef } from "../../scheduler/tables/runs/waiting.ts";
import { recheckDeadlines } from "../tables/deadlines/tracked.ts";
import {
  askForReview,
  openIncident,
  unresolvedIncidents,
  updateIncident,
} from "../tables/incidents/incidents.ts";
import {
  addMembers,
  causesOf,
  newFailures,
  type CauseRun,
  type Failure,
  type Member,
} from "../tables/incidents/members.ts";
import type { AlertWork } from "../work.ts";
import { fingerprintOf, sortCause } from "./classify.ts";
import { assessRuns } from "./run-details.ts";
import type { Source } from "./sources.ts";
import { isRetired } from "../../model/catalog.ts";
import { explainerOf } from "../outside/explain.ts";
import { disownFailures } from "../tables/incidents/outside.ts";

/** The error of a map whose other items go on. */
async function errorSoFar({ tx }: AlertWork, { id, task, items }: Failure): Promise<string | undefined> {
  if (task === null || items === null) return undefined;
  const map = { runId: id, name: task };
  const first = await firstFailedItems(tx, map);
  const { failed } = (await itemTotals(tx, map))[0]!;
  return first.length > 0 ? failedItemsText(first, failed, items, false) : undefined;
}

function alertOf({ catalog }: AlertWork, failure: Failure, soFar: string | undefined): Alert {
  const error = soFar ?? failure.error ?? failure.reason ?? "It was marked as failed.";
  // Which items of a map fail varies from run to run, and does not make it a new problem.
  const cause = failure.itemError ?? error;
  const { partitions: set, team } = catalog.pipelines.get(failure.pipeline) ?? {};
  const values = Object.values((set && catalog.partition(set, failure.partition)?.values) || {});
  const isHeartbeat = heartbeatTaskOf(catalog.pipelines.get(failure.pipeline))?.name === failure.task;
  return {
    source: "failure",
    labels: { pipeline: failure.pipeline, team, task: failure.task ?? "" },
    // A job that is now silent and now fails is in one outage.
    fingerprint: isHeartbeat ? HEARTBEAT_JOB : fingerprintOf(cause, failure, values),
    error,
    attempts: failure.attempts ?? 0,
    link: failure.link,
    // Such a reason holds a parent's name, whose words say nothing of the cause.
    cause: !failure.task && gaveUpOnParent(cause) ? "data" : sortCause(cause),
  };
}

const groupOf = ({ pipeline, task }: Pick<Incident, "pipeline" | "task">, fingerprint: string): string =>
  JSON.stringify([pipeline, task, fingerprint]);

/**
 * Puts each of these runs that has failed into an incident. A failure already recorded is left alone, unless it is a
 * map's and its run is among `again`: the map has ended, and its error now names all that failed.
 */
export async function recordFailures(work: AlertWork, runIds: number[], again: number[] = []): Promise<void> {
  const { tx, now } = work;
  const failures = runIds.length > 0 ? await newFailures(tx, runIds, again) : [];
  if (failures.length === 0) return;
  const open = await unresolvedIncidents(tx, { pipelines: pipelinesOf(failures) });
  const groups = new Map(
    open.filter(({ kind }) => kind === "failure").map((one) => [groupOf(one, one.fingerprint), one.id]),
  );
  const newest = new Map<number, Alert>();
  const members: Member[] = [];
  const explainer = await explainerOf(work);
  const unexplained = failures.filter((failure) => explainer(failure) === undefined);
  const wereExplained = unexplained.filter(({ generation }) => generation > 1);
  if (wereExplained.length > 0) await disownFailures(tx, idsOf(wereExplained), now);
  for (const failure of failures) {
    const explained = explainer(failure);
    if (explained !== undefined) {
      members.push({ incidentId: explained, role: "cause", run: failure });
      continue;
    }
    const alert = alertOf(work, failure, await errorSoFar(work, failure));
    const group = groupOf(alert.labels, alert.fingerprint);
    const alike = groups.get(group);
    // A failed rerun stays in its incident, and a late run that then fails takes over the one that warned of it.
    const warned = failure.earlierKind === "late" && failure.alone && !alike;
    const own = failure.earlierKind === "failure" || warned ? failure.earlierId : null;
    const incidentId = own ?? alike ?? (await openIncident(tx, alert, now));
    if (own === null || own === alike || failure.alone) {
      groups.set(group, incidentId);
      newest.set(incidentId, alert);
    }
    members.push({ incidentId, role: "cause", run: failure });
  }
  for (const [id, alert] of newest) await updateIncident(tx, id, alert, now);
  await addMembers(tx, members, now);

  const affected = idsOf([...failures, ...(await runsBelow(tx, idsOf(failures), failures))]);
  const incidentIds = members.map((member) => member.incidentId);
  await askForReview(tx, incidentIds, now);
  await recheckDeadlines(tx, { runIds: affected }, now);
}

/** Of these causes, those with no success since, and the runs that wait for any that is still failed. */
export async function troubleOf(
  work: AlertWork,
  causes: CauseRun[],
): Promise<{ unrecovered: CauseRun[]; held: RunRef[] }> {
  const live = causes.filter((cause) => cause.unsettled && !isRetired(work.catalog, cause));
  const unrecovered = live.filter((cause) => !cause.superseded);
  const unsettled = live.flatMap((cause) => cause.unsettled!);
  return { unrecovered, held: live.length > 0 ? await runsBelow(work.tx, unsettled, unrecovered) : [] };
}

export const failedRun: Source = {
  summary: "failed",
  alertKind: "failure",
  async assess(work, incident) {
    const causes = await causesOf(work.tx, incident);
    const { unrecovered, held } = await troubleOf(work, causes);
    return {
      ...(await assessRuns(work, incident, causes, unrecovered, held)),
      recovered: unrecovered.length + held.length === 0,
      abandoned:
        causes.length > 0 &&
        causes.every((one) => one.unsettled && !one.superseded && isRetired(work.catalog, one)),
      // Yesterday's failed hour is found to matter only when the daily run that needs it is planned.
      relapsed: held.length > 0,
    };
  },
};
