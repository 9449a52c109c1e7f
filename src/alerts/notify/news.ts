import { HOUR, MINUTE } from "../../model/clock.ts";
import type { IncidentDetail, News } from "../../model/incident.ts";
import { alertsOnCause } from "../incidents/sources.ts";
import type { Ledger } from "./notice.ts";

/** Repeats join an incident quietly, but one that goes on failing says so this often. */
const REPEAT_NEWS_INTERVAL = 12 * HOUR;
/** A hundred reruns that fail one after another are one piece of news. */
const RERUN_NEWS_INTERVAL = 5 * MINUTE;

export type StateChange = "resolved" | "reopened" | undefined;

/** What has happened since the last review and needs a reply, since an edit notifies nobody. Marks it as said. */
export function takeNews(detail: IncidentDetail, change: StateChange, ledger: Ledger, now: number): News[] {
  const { said } = ledger;
  const news: News[] = [];
  const open = !detail.resolvedAt;
  if (change) news.push({ kind: change });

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
