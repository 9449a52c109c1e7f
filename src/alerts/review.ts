import { firstLine } from "../model/text/words.ts";
import { actorKey, SYSTEM } from "../model/permissions.ts";
import { earliest, later } from "../model/clock.ts";
import type { IncidentDetail } from "../model/incident.ts";
import { EVERYONE, type Mute, type Subscription } from "../model/subscription.ts";
import { inSavepoints, SET_ASIDE_FOR } from "../platform/storage/isolate.ts";
import { recentDeployOf } from "./incidents/recent-deploy.ts";
import { noteForMetrics } from "./tables/metric-notes.ts";
import { SOURCES, type Assessment } from "./incidents/sources.ts";
import { muteOfCause } from "./notify/mute.ts";
import type { StateChange } from "./notify/news.ts";
import { notify } from "./notify/notify.ts";
import { recheckDeadlines } from "./tables/deadlines/tracked.ts";
import {
  askForReview,
  incidentsToReview,
  saveIncident,
  timesThisWeek,
  type StoredIncident,
} from "./tables/incidents/incidents.ts";
import { activeMutes, subscriptionsTo } from "./tables/subscriptions.ts";
import { ALERTS_DUTY, type AlertWork } from "./work.ts";
import { ownershipOf } from "./incidents/ownership.ts";

/** Few, since a click on any incident waits for the lock meanwhile. */
const BATCH = 10;

type Audience = { subscriptions: Subscription[]; mutes: Mute[] };

/** An incident as its source finds it now. */
export async function assessIncident(
  work: AlertWork,
  { ledger, ...incident }: StoredIncident,
  mutes: Mute[],
): Promise<Assessment & { detail: IncidentDetail }> {
  const assessment = await SOURCES[incident.kind].assess(work, incident);
  const { catalog, services } = work;
  const { alert = incident.alert } = assessment;
  const { owners } = ownershipOf({ catalog, settings: services.project.settings }, incident);
  const { tags, runbook = alert?.runbook ?? undefined } = catalog.pipelines.get(incident.pipeline) ?? {};
  const detail = {
    ...incident,
    ...assessment.details,
    alert,
    owners,
    tags,
    runbook,
    timesThisWeek: await timesThisWeek(work.tx, incident),
    mutedUntil: muteOfCause(mutes, EVERYONE, { ...incident, ...assessment.details, tags })?.endsAt,
    escalatedTo: ledger.escalatedTo ?? [],
    recentDeploy: await recentDeployOf(work, { ...incident, run: assessment.details.run }),
  };
  return { ...assessment, detail };
}

async function audienceOf({ tx, now }: AlertWork): Promise<Audience> {
  return { subscriptions: await subscriptionsTo(tx, ["failure", "sla"]), mutes: await activeMutes(tx, now) };
}

/** Resolves or reopens an incident as its source now finds it, and brings its messages up to date. */
export async function reviewIncident(
  work: AlertWork,
  stored: StoredIncident,
  audience?: Audience,
): Promise<IncidentDetail> {
  const { subscriptions, mutes } = audience ?? (await audienceOf(work));
  const { services, tx, now } = work;
  const { id, ledger } = stored;
  const { detail, recovered, abandoned, relapsed, record, reviewAt } = await assessIncident(
    work,
    stored,
    mutes,
  );
  let change: StateChange;
  if (!detail.resolvedAt && (recovered || detail.resolvedBy)) {
    change = "resolved";
    detail.resolvedAt = now;
    if (abandoned) detail.resolvedBy ??= actorKey(SYSTEM);
  } else if (detail.resolvedAt && !detail.resolvedBy && relapsed) {
    change = "reopened";
    ledger.said.reopened = now.getTime();
    Object.assign(detail, { resolvedAt: null, acknowledgedAt: null, acknowledgedBy: null });
  }
  await record?.(detail, ledger);
  const opened = ledger.content === undefined || change === "reopened";

  const next = await notify(work, { detail, ledger, subscriptions, mutes }, change);
  await saveIncident(tx, { ...detail, ledger }, earliest([next, reviewAt]));

  const { name, pipeline, kind, error } = detail;
  const note = { id, pipeline, title: `${name} ${SOURCES[kind].summary}`, text: firstLine(error) };
  if (opened) await noteForMetrics(services, tx, [{ kind: "incident", ...note, state: "opened" }]);
  if (change === "resolved") {
    await noteForMetrics(services, tx, [{ kind: "incident", ...note, state: "resolved" }]);
    await recheckDeadlines(tx, { incidentId: id }, now);
    tx.afterCommit(() => services.queue.wake(ALERTS_DUTY));
  }
  return detail;
}

export async function reviewDueIncidents(work: AlertWork): Promise<void> {
  const { tx, now } = work;
  const due = await incidentsToReview(tx, now, BATCH);
  if (due.length === 0) return;
  const audience = await audienceOf(work);
  for (const stored of due) {
    // One at a time, since a review changes its incident's ledger in memory and so cannot be tried twice.
    const bad = await inSavepoints(work, "an incident", [stored], () =>
      reviewIncident(work, stored, audience),
    );
    if (bad.length > 0) await askForReview(tx, [stored.id], later(now, SET_ASIDE_FOR));
  }
}
