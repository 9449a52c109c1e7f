// What the failed-run and late-run sources share.
import type { Incident } from "../../model/incident.ts";
import type { Run } from "../../model/run.ts";
import type { RunRef } from "../../scheduler/tables/runs/waiting.ts";
import type { Ledger } from "../notify/notice.ts";
import { deadlinesOf } from "../tables/deadlines/tracked.ts";
import { addMembers, rerunsOfCauses, type CauseRun, type Member } from "../tables/incidents/members.ts";
import type { AlertWork } from "../work.ts";
import type { Assessment } from "./sources.ts";
import { withSubjects } from "./subjects.ts";
import { isRetired } from "../../model/catalog.ts";

/** Whoever reruns an incident's cause is on it, so the incident is acknowledged until that rerun fails or is cancelled. */
async function acknowledgeByRerun({ tx, now }: AlertWork, incident: Incident, ledger: Ledger): Promise<void> {
  if (incident.resolvedAt || (incident.acknowledgedAt && !ledger.acknowledgingRerun)) return;
  const reruns = await rerunsOfCauses(tx, incident);
  const sound = reruns.filter(({ failed }) => !failed);
  if (incident.acknowledgedAt && sound.some(({ id }) => id === ledger.acknowledgingRerun)) return;
  const rerun = sound.find(({ running }) => running);
  ledger.acknowledgingRerun = rerun?.id;
  incident.acknowledgedAt = rerun ? now : null;
  incident.acknowledgedBy = rerun?.requestedBy ?? null;
}

/** The details of an incident that runs cause. `held` are the runs that wait for the `unrecovered` causes. */
export async function assessRuns(
  work: AlertWork,
  incident: Incident,
  causes: CauseRun[],
  unrecovered: CauseRun[] = [],
  held: RunRef[] = [],
): Promise<Pick<Assessment, "details" | "record">> {
  const { tx, catalog, now } = work;
  const deadlines = await deadlinesOf(tx, incident.id);
  for (const deadline of deadlines) deadline.pending &&= !isRetired(catalog, deadline);
  const [subjects] = await withSubjects(tx, catalog, [{ id: incident.id, pipeline: incident.pipeline }]);
  const sum = (field: "total" | "failed" | "redone" | "rerunning" | "failedReruns"): number =>
    causes.reduce((total, cause) => total + cause[field], 0);
  const partitionsOf = (runs: Run[]): string[] =>
    [...new Set(runs.map((run) => run.partition))].filter(Boolean).sort();
  const series = new Map(
    held.map(({ pipeline, partition }) => [`${pipeline}\n${partition}`, { pipeline, partition }]),
  );
  return {
    details: {
      ...subjects!,
      run: unrecovered[0] ?? causes[0],
      runs: sum("total"),
      partitions: partitionsOf(causes),
      unrecovered: partitionsOf(unrecovered),
      failed: sum("failed"),
      redone: sum("redone"),
      rerunning: sum("rerunning"),
      failedReruns: sum("failedReruns"),
      lastFailedAt: new Date(Math.max(+incident.openedAt, ...causes.map((cause) => +cause.lastFailedAt))),
      held: [...series.values()],
      deadlines,
    },
    async record(reviewed, ledger) {
      await acknowledgeByRerun(work, reviewed, ledger);
      const members = held.map((run): Member => ({ incidentId: incident.id, role: "held", run }));
      await addMembers(tx, members, now);
    },
  };
}
