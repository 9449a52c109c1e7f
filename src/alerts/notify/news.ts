import { HOUR, MINUTE, earliest } from "../../model/clock.ts";
import { type IncidentDetail, type News, incidentState, isThreatened } from "../../model/incident.ts";
import { alertsOnCause } from "../incidents/sources.ts";
import type { Ledger } from "./notice.ts";
import type { Catalog } from "../../model/catalog.ts";
import { type EscalationStep, nextWithin } from "../../model/escalation.ts";
import { recipientAt } from "../../model/recipient.ts";

/** Repeats join an incident quietly, but one that goes on failing says so this often. */
const REPEAT_NEWS_INTERVAL = 12 * HOUR;
/** A hundred reruns that fail one after another are one piece of news. */
const RERUN_NEWS_INTERVAL = 5 * MINUTE;

export type StateChange = "resolved" | "reopened" | undefined;

/** What an outside alert has done, each under a key that says it once. */
function alertNews({ alert }: IncidentDetail): [string, News][] {
  if (!alert) return [];
  const { status, firedAgainAt, clearsAt, heardAt, silences } = alert;
  if (status === "cleared") return [[`cleared ${clearsAt}`, { kind: "cleared" }]];
  const found: [string, News][] = [];
  if (firedAgainAt) found.push([`fired ${firedAgainAt}`, { kind: "fired-again" }]);
  if (silences) found.push([`silent ${heardAt} ${silences}`, { kind: "silent" }]);
  return found;
}

/** What has happened since the last review and needs a reply, since an edit notifies nobody. Marks it as said. */
export function takeNews(detail: IncidentDetail, change: StateChange, ledger: Ledger, now: number): News[] {
  const { said } = ledger;
  const news: News[] = [];
  const open = !detail.resolvedAt;
  for (const [key, item] of alertNews(detail)) {
    if (open && said[key] === undefined) news.push(item);
    said[key] ??= now;
  }
  if (change && !news.some(({ kind }) => kind === "fired-again")) news.unshift({ kind: change });

  if (alertsOnCause(detail)) {
    const rerunFailed =
      detail.failedReruns > (ledger.failedReruns ?? 0) && now - (said.rerun ?? 0) >= RERUN_NEWS_INTERVAL;
    const repeated = detail.lastFailedAt.getTime() - (said.failure ?? 0) >= REPEAT_NEWS_INTERVAL;
    if (open && (rerunFailed || repeated)) {
      const first = said.failure === undefined;
      news.push({ kind: first ? "failed" : rerunFailed ? "rerun-failed" : "failed-again" });
      said.failure = now;
      if (rerunFailed && !first) said.rerun = now;
    }
    ledger.failedReruns = detail.failedReruns;
  }

  const keyOf = ({ pipeline, task, date }: IncidentDetail["deadlines"][number]): string =>
    `missed ${pipeline} ${task} ${date}`;
  const missed = detail.deadlines.filter(
    (deadline) =>
      deadline.state === "missed" &&
      said[keyOf(deadline)] === undefined &&
      // Once a failure is over, its own run's deadline passing is no news.
      (open || deadline.pipeline !== detail.pipeline),
  );
  for (const deadline of missed) said[keyOf(deadline)] = now;
  if (missed.length > 0) news.push({ kind: "missed", deadlines: missed });
  return news;
}

interface Step {
  key: string;
  at: number;
  to: string[];
}

/** The steps still to take if nobody acknowledges: those of what failed, and of each pipeline that is late. */
function pendingSteps(
  detail: IncidentDetail,
  catalog: Catalog,
  ledger: Ledger,
  now: number,
  zone: string,
): Step[] {
  if (incidentState(detail) !== "open") return [];
  const failure = alertsOnCause(detail);
  const late = detail.deadlines.filter(
    (deadline) => isThreatened(deadline) && (!failure || deadline.state === "missed"),
  );
  // A failure that an outside alert explains escalates as it would have in an incident of its own.
  const troubled = [...(failure ? [detail] : []), ...(detail.stopped?.failed ?? []), ...late];
  const pipelines = new Set(troubled.map(({ pipeline }) => pipeline));
  const team = detail.alert && catalog.teams.get(detail.team ?? "");
  const since = ledger.said.reopened ?? detail.openedAt.getTime();
  return [...pipelines]
    .flatMap((name) => catalog.pipelines.get(name) ?? [])
    .flatMap(({ alerts, timezone }) => alerts.escalate.map((step): EscalationStep => ({ timezone, ...step })))
    .concat(team?.escalate ?? [])
    .map(({ after, to, hours, timezone = zone }) => {
      const due = since + after;
      const at = hours ? +nextWithin(hours, timezone, new Date(Math.max(due, now))) : due;
      return { key: `escalate ${since} ${after} ${to.join(" ")}`, at, to };
    })
    .filter(({ key }) => ledger.said[key] === undefined);
}

/** Takes the steps that are due, and returns whom they reach and when the next is. */
export function escalate(
  detail: IncidentDetail,
  catalog: Catalog,
  ledger: Ledger,
  now: number,
  /** For `hours` that have no other. */
  zone: string,
): { to: string[]; next: Date | undefined } {
  if (detail.mutedUntil) return { to: [], next: detail.mutedUntil };
  const steps = pendingSteps(detail, catalog, ledger, now, zone);
  const due = steps.filter(({ at }) => at <= now);
  for (const { key } of due) ledger.said[key] = now;
  const to = [...new Set(due.flatMap((step) => step.to))];
  const people = to.filter((address) => recipientAt(address).kind !== "webhook");
  detail.escalatedTo = ledger.escalatedTo = [...new Set([...detail.escalatedTo, ...people])];
  return { to, next: earliest(steps.filter(({ at }) => at > now).map(({ at }) => new Date(at))) };
}
