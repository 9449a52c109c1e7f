import { successMessage, type Successes } from "../../../blocks/alerts/notices.ts";
import { runDetail } from "../../model/calendar/labels.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import type { Change } from "../../model/change.ts";
import { later, MINUTE } from "../../model/clock.ts";
import { topicCovers, type AlertSubject, type Mute, type Subscription } from "../../model/subscription.ts";
import { enqueue, type Outgoing } from "../../platform/outbox/enqueue.ts";
import type { AlertWork } from "../incidents/incident-store.ts";
import { activeMutes, muteOf, SUBSCRIPTION_COLUMNS } from "./subscriptions.ts";

/** The first success is told at once. Those that follow within this time make one message. */
const QUIET = 10 * MINUTE;

/** By pipeline and partition, with a line break between them. */
type Gathered = Record<string, Successes[string]>;

function successSubscriptions({ tx }: AlertWork): Promise<Subscription[]> {
  return tx.query(`select ${SUBSCRIPTION_COLUMNS} from subscriptions where 'success' = any (kinds)`, []);
}

function hearersOf(subject: AlertSubject, subscriptions: Subscription[], mutes: Mute[]): string[] {
  const following = subscriptions.filter((one) => topicCovers(one, subject)).map((one) => one.recipient);
  return [...new Set(following)].filter((to) => !muteOf(mutes, to, subject));
}

export async function gatherSuccesses(work: AlertWork, changes: Change[]): Promise<void> {
  const { tx, catalog, now } = work;
  const succeeded = changes.filter((change) => change.kind === "run" && change.state === "succeeded");
  if (succeeded.length === 0) return;
  const subscriptions = await successSubscriptions(work);
  if (subscriptions.length === 0) return;

  const series = new Map<string, { last: Change; count: number }>();
  for (const last of succeeded) {
    const key = `${last.pipeline}\n${last.partition}`;
    series.set(key, { last, count: (series.get(key)?.count ?? 0) + 1 });
  }
  const mutes = await activeMutes(tx, now);
  const wanted = [...series].flatMap(([key, { last, count }]) => {
    const subject = { ...last, team: catalog.pipelines.get(last.pipeline)?.team };
    return hearersOf(subject, subscriptions, mutes).map((to) => ({ to, key, last, count }));
  });
  if (wanted.length === 0) return;

  const runs = new Map(
    (await loadRuns(tx, [...new Set(wanted.map(({ last }) => last.runId))])).map((run) => [run.id, run]),
  );
  const rows = await tx.query<{ recipient: string; gathered: Gathered }>(
    "select recipient, gathered from success_notices where recipient = any ($1)",
    [[...new Set(wanted.map(({ to }) => to))]],
  );
  const byRecipient = new Map(
    rows.map(({ recipient, gathered }) => [recipient, new Map(Object.entries(gathered))]),
  );
  for (const { to, key, last, count } of wanted) {
    const gathered = byRecipient.set(to, byRecipient.get(to) ?? new Map()).get(to)!;
    const earlier = gathered.get(key)?.count ?? 0;
    gathered.set(key, {
      count: earlier + count,
      runId: last.runId,
      when: runDetail(runs.get(last.runId)!),
      took: last.elapsed,
    });
  }
  await tx.query(
    `insert into success_notices (recipient, sequence, quiet_until, gathered) select key, 0, $2, value from jsonb_each($1)
     on conflict (recipient) do update set gathered = excluded.gathered`,
    [
      JSON.stringify(
        Object.fromEntries([...byRecipient].map(([to, gathered]) => [to, Object.fromEntries(gathered)])),
      ),
      now,
    ],
  );
  await flushSuccesses(work);
}

export async function flushSuccesses(work: AlertWork): Promise<void> {
  const { services, tx, catalog, now } = work;
  const due = await tx.query<{ recipient: string; sequence: number; gathered: Gathered }>(
    `update success_notices set gathered = '{}', sequence = due.sequence + 1, quiet_until = $2
     from success_notices due where due.recipient = success_notices.recipient and due.quiet_until <= $1 and due.gathered <> '{}'
     returning due.*`,
    [now, later(now, QUIET)],
  );
  if (due.length === 0) return;
  const subscriptions = await successSubscriptions(work);
  const mutes = await activeMutes(tx, now);
  const notices = due.flatMap(({ recipient: to, sequence, gathered }): Outgoing[] => {
    const own = subscriptions.filter(({ recipient }) => recipient === to);
    const successes = new Map<string, Successes[string]>();
    for (const [key, one] of Object.entries(gathered).sort(([, a], [, b]) => a.runId - b.runId)) {
      const [pipeline = "", partition = ""] = key.split("\n");
      const subject = { pipeline, partition, team: catalog.pipelines.get(pipeline)?.team };
      // They may have unsubscribed or muted it since it was gathered. A key from an older release names no partition.
      if (key.includes("\n") && hearersOf(subject, own, mutes).length === 0) continue;
      successes.set(pipeline, { ...one, count: one.count + (successes.get(pipeline)?.count ?? 0) });
    }
    if (successes.size === 0) return [];
    const message = successMessage(Object.fromEntries(successes));
    return [{ key: `success:${to}:${sequence}`, to, message, priority: "normal", mode: "once" }];
  });
  await enqueue(services, tx, notices);
}
