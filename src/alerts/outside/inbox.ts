// Takes a notification in. It waits for neither the scheduler's lock nor the alerts', so a flood slows only itself.
import { isDeepStrictEqual } from "node:util";
import { later, MINUTE } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { applyRules, type Notification, type RoutedNotification } from "../../model/outside-alert.ts";
import { clip, count } from "../../model/text/words.ts";
import { mapValues } from "../../model/group-by.ts";
import { hashOf } from "../../platform/outbox/enqueue.ts";
import type { Services } from "../../services.ts";
import {
  countOpenAlerts,
  lockHeard,
  rewordHeard,
  saveHeard,
  type HeardAlert,
} from "../tables/outside-alerts.ts";

/** A repeat that says nothing new is stored no more often than this. */
const REPEATS_NOTED_EVERY = MINUTE;
/** Senders retry within this time. Later, an old start is real: Prometheus keeps it across a break in its own sending. */
const OVERTAKEN_WITHIN = 2 * MINUTE;
const LONGEST_NAME = 150;
const LONGEST_LABEL = 200;

export interface Receipt {
  /** `ignored`: a repeat, or one that a later notification has overtaken. */
  outcome: "accepted" | "ignored";
  key: string;
  /** It begins or ends the alert, or changes what that holds. */
  urgent: boolean;
  /** It bears on a hold. */
  holds: boolean;
}

function routed(services: Services, given: Notification): RoutedNotification {
  const { sender, at, name, text, labels, members, link, runbook } = given;
  const redactor = services.vault.redactor();
  const clean = (value: string, most: number): string => clip(redactor.text(value), most);
  const { team, ...outcome } = applyRules(services.project.settings.alertRules, given);
  const shown = Object.entries(labels)
    .slice(0, LIMITS.alertLabels)
    .map(([label, value]) => [clip(label, LONGEST_LABEL), value] as const);
  return {
    sender,
    at,
    name: clean(name.replace(/\s+/g, " ").trim(), LONGEST_NAME),
    text: clean(text.trim(), LIMITS.errorCharacters),
    labels: mapValues(Object.fromEntries(shown), (value) => clean(value, LONGEST_LABEL)),
    count: members.length,
    link: link && redactor.text(link),
    runbook,
    ...outcome,
    team: team ? clip(team, LONGEST_LABEL) : null,
  };
}

function addsNothing(last: HeardAlert, firing: boolean, next: RoutedNotification, now: Date): boolean {
  const since = +now - +last.heardAt;
  if (firing !== last.firing) return next.at < last.notification.at && since < OVERTAKEN_WITHIN;
  const same = isDeepStrictEqual({ ...next, at: 0 }, { ...last.notification, at: 0 });
  return (same || !firing) && since < REPEATS_NOTED_EVERY;
}

export async function takeIn(services: Services, given: Notification): Promise<Receipt> {
  const { db, clock } = services;
  const { firing } = given;
  const key = hashOf(`${given.sender}\n${given.key}`);
  const next = routed(services, given);
  const ignored: Receipt = { outcome: "ignored", key, urgent: false, holds: false };
  // Most of a flood neither begins nor ends anything, and costs only this one statement.
  const now = clock.now();
  const seen = await rewordHeard(db, key, firing, next, now, later(now, -REPEATS_NOTED_EVERY));
  if (seen?.reworded) return { ...ignored, outcome: "accepted" };
  if (seen && addsNothing(seen, firing, next, now)) return ignored;

  return db.transaction(async (tx) => {
    const last = await lockHeard(tx, key);
    if (last && addsNothing(last, firing, next, clock.now())) return ignored;
    const begins = firing && !last?.firing;
    if (begins && next.holds.length === 0 && (await countOpenAlerts(tx)) >= LIMITS.openAlerts) {
      throw new Refusal(
        "unavailable",
        `${count(LIMITS.openAlerts)} outside alerts are open, which is the limit. Resolve or close some, or have the sender group them.`,
      );
    }
    await saveHeard(tx, key, firing, next, clock.now());
    const held = last?.firing ? last.notification.holds : [];
    const holds = String(held) !== String(firing ? next.holds : []);
    return { outcome: "accepted", key, urgent: holds || firing !== !!last?.firing, holds };
  });
}
