import type { Catalog } from "../../model/catalog.ts";
import { earliest } from "../../model/clock.ts";
import { incidentState, isThreatened, type IncidentDetail } from "../../model/incident.ts";
import { recipientAt } from "../../model/recipient.ts";
import { alertsOnCause } from "../incidents/sources.ts";
import type { Ledger } from "./notice.ts";

interface Step {
  key: string;
  at: number;
  to: string[];
}

/** The steps still to take if nobody acknowledges: those of what failed, and of each pipeline that is late. */
function pendingSteps(detail: IncidentDetail, catalog: Catalog, ledger: Ledger): Step[] {
  if (incidentState(detail) !== "open") return [];
  const failure = alertsOnCause(detail);
  const late = detail.deadlines.filter(
    (deadline) => isThreatened(deadline) && (!failure || deadline.state === "missed"),
  );
  const pipelines = new Set([...(failure ? [detail.pipeline] : []), ...late.map(({ pipeline }) => pipeline)]);
  const since = ledger.said.reopened ?? detail.openedAt.getTime();
  return [...pipelines]
    .flatMap((pipeline) => catalog.pipelines.get(pipeline)?.alerts.escalate ?? [])
    .map(({ after, to }) => ({ key: `escalate ${since} ${after} ${to.join(" ")}`, at: since + after, to }))
    .filter(({ key }) => ledger.said[key] === undefined);
}

/** Takes the steps that are due, and returns whom they reach and when the next is. */
export function escalate(
  detail: IncidentDetail,
  catalog: Catalog,
  ledger: Ledger,
  now: number,
): { to: string[]; next: Date | undefined } {
  if (detail.mutedUntil) return { to: [], next: detail.mutedUntil };
  const steps = pendingSteps(detail, catalog, ledger);
  const due = steps.filter(({ at }) => at <= now);
  for (const { key } of due) ledger.said[key] = now;
  const to = [...new Set(due.flatMap((step) => step.to))];
  const people = to.filter((address) => recipientAt(address).kind !== "webhook");
  detail.escalatedTo = ledger.escalatedTo = [...new Set([...detail.escalatedTo, ...people])];
  return { to, next: earliest(steps.filter(({ at }) => at > now).map(({ at }) => new Date(at))) };
}
