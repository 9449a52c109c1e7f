import { holdKey } from "../../model/hold.ts";
import { isThreatened } from "../../model/incident.ts";
import { isHolding, type OutsideAlert } from "../../model/outside-alert.ts";
import { idsOf, type PipelinePartition } from "../../model/run.ts";
import { runsBelow, runsParkedOn } from "../../scheduler/tables/runs/waiting.ts";
import { causesOf } from "../tables/incidents/members.ts";
import { troubleOf } from "./failed-run.ts";
import { assessRuns } from "./run-details.ts";
import type { Source } from "./sources.ts";

/** What time alone changes, and when it next will. */
function asOf(alert: OutsideAlert, now: number): { alert: OutsideAlert; next?: number } {
  const { status, clearsAt = now, heardAt, silentAfter } = alert;
  if (status === "settling")
    return clearsAt > now ? { alert, next: clearsAt } : { alert: { ...alert, status: "cleared" } };
  if (!isHolding(alert)) return { alert: { ...alert, silences: 0 } };
  const silences = Math.max(0, Math.floor((now - heardAt) / silentAfter));
  return { alert: { ...alert, silences }, next: heardAt + (silences + 1) * silentAfter };
}

function seriesOf(runs: PipelinePartition[]): PipelinePartition[] {
  const series = runs.map(
    ({ pipeline, partition }) => [`${pipeline}\n${partition}`, { pipeline, partition }] as const,
  );
  return [...new Map(series).values()];
}

/** Its incident outlasts the alert for as long as what the alert broke is not put right, so that nothing is forgotten. */
export const outsideAlert: Source = {
  summary: "is firing",
  alertKind: "failure",
  async assess(work, incident) {
    const { tx, now } = work;
    const { alert, next } = asOf(incident.alert!, +now);
    const causes = await causesOf(tx, incident);
    const { unrecovered, held } = await troubleOf(work, causes);
    const waiting = isHolding(alert) ? await runsParkedOn(tx, holdKey(incident.id)) : [];
    const below = waiting.length > 0 ? await runsBelow(tx, idsOf(waiting), waiting) : [];
    const { details, record } = await assessRuns(work, incident, causes, unrecovered, [
      ...waiting,
      ...held,
      ...below,
    ]);
    const firing = alert.status !== "cleared";
    const broken = unrecovered.length + held.length > 0;
    return {
      alert,
      details: {
        ...details,
        run: undefined,
        partitions: [],
        unrecovered: [],
        lastFailedAt: incident.openedAt,
        stopped: { failed: seriesOf(unrecovered), waiting: seriesOf(waiting), waitingRuns: waiting.length },
      },
      record,
      reviewAt: next === undefined ? undefined : new Date(next),
      // Were it to resolve first, each deadline that it has put in danger would open an incident of its own.
      recovered: !firing && !broken && !details.deadlines.some(isThreatened),
      relapsed: firing || held.length > 0,
    };
  },
};
