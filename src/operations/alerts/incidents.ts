import { findIncidents } from "../../alerts/incidents/subjects.ts";
import { assessIncident, reviewIncident } from "../../alerts/review.ts";
import { findStored, type StoredIncident } from "../../alerts/tables/incidents/incidents.ts";
import { pipelinesOfIncident, rerunnableCauses } from "../../alerts/tables/incidents/members.ts";
import { activeMutes } from "../../alerts/tables/subscriptions.ts";
import { withAlerts, withoutAlertsLock, type AlertWork } from "../../alerts/work.ts";
import { idsOf } from "../../model/run.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import { type Actor, actorKey, authorize } from "../../model/permissions.ts";
import { respondersOf, rightsOf } from "../../alerts/incidents/rights.ts";
import { coverageOf, findTopic, pipelinesIn } from "../../model/grammar/topics.ts";
import { editedFields, type Seen } from "../../model/edits.ts";
import { Refusal } from "../../model/errors.ts";
import type {
  Incident,
  IncidentCause,
  IncidentDetail,
  IncidentSummary,
  Reader,
} from "../../model/incident.ts";
import type { Services } from "../../services.ts";
import { PARTITION_SCOPE, topicCovers } from "../../model/subscription.ts";
import { readerOf } from "../../alerts/notify/reader.ts";
import { alertIncidents } from "../../alerts/tables/incidents/lists.ts";
import { ownershipOf } from "../../alerts/incidents/ownership.ts";

const LONGEST_NOTE = 2000;
const MOST_ALERTS_SEARCHED = 5000;

export interface IncidentQuery {
  /** As typed: a pipeline pattern, `team:x` or `partition:y`. It also finds the incidents that hold those up. */
  topic?: string | undefined;
  state?: "open" | "resolved" | undefined;
  limit?: number | undefined;
}

export async function listIncidents(
  services: Services,
  actor: Actor,
  query: IncidentQuery = {},
): Promise<IncidentSummary[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  const catalog = await services.engine.catalog();
  const topic = query.topic === undefined ? undefined : findTopic(catalog, query.topic);
  const alerts = topic ? await alertIncidents(services.db, MOST_ALERTS_SEARCHED) : [];
  return findIncidents(services.db, catalog, {
    state: query.state,
    limit: query.limit ?? 1000,
    touching: topic && {
      pipelines: pipelinesIn(catalog, topic).map(({ name }) => name),
      partitions: topic.scope === PARTITION_SCOPE ? coverageOf(catalog, topic).matches : undefined,
      orIds: idsOf(alerts.filter((one) => topicCovers(topic, { ...one, pipeline: "", partition: "" }))),
    },
  });
}

export async function storedIncident(work: AlertWork, id: number): Promise<StoredIncident> {
  const stored = await findStored(work.tx, id);
  if (!stored) throw new Refusal("not_found", `There is no incident ${id}.`);
  return stored;
}

export async function getIncident(services: Services, actor: Actor, id: number): Promise<IncidentDetail> {
  authorize(services.project.settings, actor, { kind: "read" });
  return withoutAlertsLock(services, async (work) => {
    const stored = await storedIncident(work, id);
    return (await assessIncident(work, stored, await activeMutes(work.tx, work.now))).detail;
  });
}

/** The ids of an incident's runs that are still failed, oldest first. */
export async function failedRunsOf(services: Services, actor: Actor, id: number): Promise<number[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return idsOf(await rerunnableCauses(services.db, id));
}

/** Besides those who may change the pipeline: the owners of what it holds up, and whoever it escalates to. */
async function isHandler(work: AlertWork, actor: Actor, incident: Incident): Promise<boolean> {
  const { services, tx, catalog } = work;
  const rules = { catalog, settings: services.project.settings };
  const responders = respondersOf(rules, [incident, ...(await pipelinesOfIncident(tx, incident.id))]);
  return rightsOf(rules, actor, incident.pipeline, responders).mayHandle;
}

export async function authorizeHandling(work: AlertWork, actor: Actor, incident: Incident): Promise<void> {
  if (await isHandler(work, actor, incident)) return;
  const { catalog } = work;
  const { settings } = work.services.project;
  const { owners } = ownershipOf({ catalog, settings }, incident);
  const pipeline = catalog.pipelines.get(incident.pipeline) ?? { name: incident.name, owners };
  authorize(settings, actor, { kind: "run", pipeline });
}

export interface Acknowledgement {
  outcome: "acknowledged" | "already-acknowledged" | "already-resolved";
  incident: IncidentDetail;
}

/** Stops escalation. An incident whose runs have just recovered is resolved instead. */
export function acknowledge(services: Services, actor: Actor, id: number): Promise<Acknowledgement> {
  return withAlerts(services, async (work) => {
    const stored = await storedIncident(work, id);
    await authorizeHandling(work, actor, stored);
    const over = stored.resolvedAt !== null || (await assessIncident(work, stored, [])).recovered;
    const taken = stored.acknowledgedAt !== null && !stored.ledger.acknowledgingRerun;
    let outcome: Acknowledgement["outcome"] = over ? "already-resolved" : "already-acknowledged";
    if (!over && !taken) {
      outcome = "acknowledged";
      // Unlike a rerun's, this acknowledgement lasts.
      delete stored.ledger.acknowledgingRerun;
      Object.assign(stored, { acknowledgedAt: work.now, acknowledgedBy: actorKey(actor) });
      await recordAudit(work.tx, [
        { at: work.now, actor, action: "acknowledge", subject: stored.name, detail: { incident: id } },
      ]);
    }
    return { outcome, incident: await reviewIncident(work, stored) };
  });
}

export interface IncidentEdit {
  id: number;
  cause?: IncidentCause | undefined;
  /** Empty removes it. */
  note?: string | undefined;
  /** Closes an incident that will not recover by itself. Its runs stay as they are. */
  close?: boolean | undefined;
  /** What the form was opened with. */
  seen?: Seen | undefined;
}

export async function editIncident(
  services: Services,
  actor: Actor,
  { id, cause, note, close, seen }: IncidentEdit,
): Promise<IncidentDetail> {
  if (note && note.length > LONGEST_NOTE) {
    const problem = `A note has at most ${LONGEST_NOTE} characters; this one has ${note.length}.`;
    throw new Refusal("too_large", problem, { note: problem });
  }
  return withAlerts(services, async (work) => {
    const stored = await storedIncident(work, id);
    await authorizeHandling(work, actor, stored);
    const closes = !!close && !stored.resolvedAt;
    const { reviewAsText } = services.render;
    const edited = editedFields(reviewAsText({ cause, note }), seen, reviewAsText(stored));
    if (cause && edited.cause && cause !== stored.cause)
      Object.assign(stored, { cause, causeSetBy: actorKey(actor) });
    if (edited.note !== undefined) stored.note = edited.note.trim() || null;
    if (closes) stored.resolvedBy = actorKey(actor);

    const action = closes ? "close-incident" : "annotate-incident";
    const detail = { incident: id, cause: stored.cause };
    const why = edited.note || undefined;
    await recordAudit(work.tx, [{ at: work.now, actor, action, subject: stored.name, why, detail }]);
    return reviewIncident(work, stored);
  });
}

/** Whether the actor may acknowledge, edit and mute the incident for everyone. */
export function mayHandle(services: Services, actor: Actor, id: number): Promise<boolean> {
  return withoutAlertsLock(services, async (work) => isHandler(work, actor, await storedIncident(work, id)));
}

/** How the open incidents stand to the actor, or with `shared` to a channel in which the actor shows them. */
export function readerFor(services: Services, actor: Actor, shared = false): Promise<Reader> {
  authorize(services.project.settings, actor, { kind: "read" });
  return readerOf(services, shared ? undefined : actor);
}
