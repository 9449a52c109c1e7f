import { firstLine } from "../../model/text/words.ts";
import { noteForMetrics } from "../../reports/metrics/notes.ts";
import { actorKey, SYSTEM } from "../../model/actor.ts";
import { messageOf } from "../../model/errors.ts";
import { later, MINUTE } from "../../model/clock.ts";
import type { IncidentDetail } from "../../model/incident.ts";
import type { Mute, Subscription } from "../../model/subscription.ts";
import { isUnavailable } from "../../platform/storage/database.ts";
import { assessIncident, STORED_COLUMNS, type StoredIncident } from "./incident-detail.ts";
import { addMembers, ALERTS_DUTY, type AlertWork } from "./incident-store.ts";
import type { StateChange } from "../notify/news.ts";
import { notify } from "../notify/notify.ts";
import { acknowledgeByRerun } from "./rerun-acknowledgement.ts";
import { activeMutes, subscriptionsTo } from "../notify/subscriptions.ts";

const BATCH = 50;

async function review(
  work: AlertWork,
  stored: StoredIncident,
  subscriptions: Subscription[],
  mutes: Mute[],
): Promise<IncidentDetail> {
  const { services, tx, now } = work;
  const { id, ledger } = stored;
  const { detail, heldRuns, recovered, abandoned } = await assessIncident(work, stored, mutes);
  let turn: StateChange;
  if (!detail.resolvedAt && (recovered || detail.resolvedBy)) {
    turn = "resolved";
    detail.resolvedAt = now;
    if (abandoned) detail.resolvedBy ??= actorKey(SYSTEM);
  } else if (
    detail.resolvedAt &&
    !detail.resolvedBy &&
    (detail.kind === "late" ? !recovered : heldRuns.length > 0)
  ) {
    // Yesterday's failed hour is found to matter only when the daily run that needs it is planned.
    turn = "reopened";
    ledger.said.reopened = now.getTime();
    Object.assign(detail, { resolvedAt: null, acknowledgedAt: null, acknowledgedBy: null });
  }
  await acknowledgeByRerun(work, detail, ledger);
  const opened = ledger.content === undefined || turn === "reopened";
  await addMembers(
    work,
    heldRuns.map((run) => ({ incidentId: id, role: "held", run })),
  );
  const next = await notify(work, { detail, turn, ledger, subscriptions, mutes });
  await tx.query(
    `update incidents set resolved_at = $2, acknowledged_at = $3, acknowledged_by = $4, ledger = $5, review_at = $6,
       resolved_by = $7 where id = $1`,
    [
      id,
      detail.resolvedAt,
      detail.acknowledgedAt,
      detail.acknowledgedBy,
      JSON.stringify(ledger),
      next,
      detail.resolvedBy,
    ],
  );

  if (turn === "resolved") {
    await tx.query(
      "update deadlines set check_at = least(check_at, $2) where incident_id = $1 and state = 'open'",
      [id, now],
    );
    tx.afterCommit(() => services.queue.wake(ALERTS_DUTY));
  }

  const title = `${detail.pipeline} ${detail.kind === "failure" ? "failed" : "is late"}`;
  const states = [...(opened ? ["opened" as const] : []), ...(turn === "resolved" ? [turn] : [])];
  await noteForMetrics(
    services,
    tx,
    states.map((state) => ({
      kind: "incident",
      id,
      pipeline: detail.pipeline,
      state,
      title,
      text: firstLine(detail.error),
    })),
  );
  return detail;
}

export async function findStored({ tx }: AlertWork, id: number): Promise<StoredIncident | undefined> {
  return (await tx.query<StoredIncident>(`select ${STORED_COLUMNS} from incidents where id = $1`, [id]))[0];
}

/** Resolves or reopens one incident as its runs now stand, and brings its messages up to date. */
export async function reviewIncident(work: AlertWork, stored: StoredIncident): Promise<IncidentDetail> {
  return review(
    work,
    stored,
    await subscriptionsTo(work.tx, ["failure", "sla"]),
    await activeMutes(work.tx, work.now),
  );
}

export async function reviewDueIncidents(work: AlertWork): Promise<void> {
  const { services, tx, now } = work;
  const due = await tx.query<StoredIncident>(
    `select ${STORED_COLUMNS} from incidents where review_at <= $1 order by ledger ? 'content', review_at, id limit ${BATCH}`,
    [now],
  );
  if (due.length === 0) return;
  const subscriptions = await subscriptionsTo(tx, ["failure", "sla"]);
  const mutes = await activeMutes(tx, now);
  for (const stored of due) {
    // One incident that cannot be handled must not keep the others from being told.
    await tx.query("savepoint incident");
    try {
      await review(work, stored, subscriptions, mutes);
    } catch (error) {
      if (isUnavailable(error)) throw error;
      services.log.error(
        { err: error, incident: stored.id },
        `Could not review an incident: ${messageOf(error)}`,
      );
      await tx.query("rollback to savepoint incident");
      await tx.query("update incidents set review_at = $2 where id = $1", [stored.id, later(now, MINUTE)]);
    }
    await tx.query("release savepoint incident");
  }
}
