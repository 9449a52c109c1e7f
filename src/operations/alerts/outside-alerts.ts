import { applyHolds } from "../../alerts/outside/holds.ts";
import { takeIn } from "../../alerts/outside/inbox.ts";
import { readOutsideAlerts } from "../../alerts/outside/read-alerts.ts";
import { reviewIncident } from "../../alerts/review.ts";
import { ALERTS_DUTY, withAlerts } from "../../alerts/work.ts";
import { MINUTE } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import type { IncidentDetail } from "../../model/incident.ts";
import { LIMITS } from "../../model/limits.ts";
import { isHolding, type Notification } from "../../model/outside-alert.ts";
import { type Actor, actorKey, authorize } from "../../model/permissions.ts";
import { count } from "../../model/text/words.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import type { Services } from "../../services.ts";
import { authorizeHandling, storedIncident } from "./incidents.ts";

const requests = new WeakMap<Services, { minute: number; byActor: Map<string, number> }>();

/** For each token, so that one sender's flood keeps no other out. It is `unavailable` since senders retry only on 5xx. */
function countRequest(services: Services, actor: Actor): void {
  const minute = Math.floor(+services.clock.now() / MINUTE);
  if (requests.get(services)?.minute !== minute) requests.set(services, { minute, byActor: new Map() });
  const { byActor } = requests.get(services)!;
  const made = (byActor.get(actor.id) ?? 0) + 1;
  byActor.set(actor.id, made);
  if (made <= LIMITS.alertRequestsPerMinute) return;
  const limit = count(LIMITS.alertRequestsPerMinute);
  throw new Refusal("unavailable", `A token may send ${limit} alerts a minute. Try again in the next.`);
}

/** When it returns, the notification is stored, and a hold that it begins or ends has begun or ended. */
export async function receiveAlert(
  services: Services,
  actor: Actor,
  read: (now: Date) => Notification,
): Promise<{ outcome: "accepted" | "ignored" }> {
  authorize(services.project.settings, actor, { kind: "alerts" });
  countRequest(services, actor);
  const { outcome, key, urgent, holds } = await takeIn(services, read(services.clock.now()));
  if (holds) {
    await withAlerts(services, (work) => readOutsideAlerts(work, key));
    await applyHolds(services);
  }
  if (urgent) services.queue.wake(ALERTS_DUTY);
  return { outcome };
}

/** Lets work start although the alert still fires. What fails on it goes on joining the incident. */
export async function liftHold(
  services: Services,
  actor: Actor,
  id: number,
  why?: string,
): Promise<IncidentDetail> {
  const incident = await withAlerts(services, async (work) => {
    const stored = await storedIncident(work, id);
    await authorizeHandling(work, actor, stored);
    if (stored.resolvedAt || !isHolding(stored.alert))
      throw new Refusal("conflict", `Incident ${id} holds nothing now.`);
    stored.alert.liftedBy = actorKey(actor);
    await recordAudit(work.tx, [
      { at: work.now, actor, action: "lift-hold", subject: stored.name, why, detail: { incident: id } },
    ]);
    return reviewIncident(work, stored);
  });
  await applyHolds(services);
  return incident;
}
