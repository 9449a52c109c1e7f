import { successMessage, type Successes } from "../../blocks/alerts/notices.ts";
import { runDetail } from "../calendar/labels.ts";
import { loadRuns } from "../engine/queries.ts";
import type { Change } from "../model/change.ts";
import { later, MINUTE } from "../model/clock.ts";
import { topicCovers, type Subscription } from "../model/subscription.ts";
import { enqueue } from "../outbox/enqueue.ts";
import type { AlertWork } from "./incident-store.ts";
import { activeMutes, muteOf, SUBSCRIPTION_COLUMNS } from "./subscriptions.ts";

/** The first success is told at once. Those that follow within this time make one message. */
const QUIET = 10 * MINUTE;

export async function gatherSuccesses(work: AlertWork, changes: Change[]): Promise<void> {
  const { tx, catalog, now } = work;
  const succeeded = changes.filter((change) => change.kind === "run" && change.state === "succeeded");
  if (succeeded.length === 0) return;
  const subscriptions = await tx.query<Subscription>(
    `select ${SUBSCRIPTION_COLUMNS} from subscriptions where 'success' = any (kinds)`,
    [],
  );
  if (subscriptions.length === 0) return;

  const series = new Map<string, { last: Change; count: number }>();
  for (const last of succeeded) {
    const key = `${last.pipeline}\n${last.partition}`;
    series.set(key, { last, count: (series.get(key)?.count ?? 0) + 1 });
  }
  const mutes = await activeMutes(tx, now);
  const wanted = [...series.values()].flatMap(({ last, count }) => {
    const subject = { ...last, team: catalog.pipelines.get(last.pipeline)?.team };
    const recipients = new Set(
      subscriptions.filter((one) => topicCovers(one, subject)).map((one) => one.recipient),
    );
    return [...recipients].filter((to) => !muteOf(mutes, to, subject)).map((to) => ({ to, last, count }));
  });
  if (wanted.length === 0) return;

  const runs = new Map(
    (await loadRuns(tx, [...new Set(wanted.map(({ last }) => last.runId))])).map((run) => [run.id, run]),
  );
  const rows = await tx.query<{ recipient: string; gathered: Successes }>(
    "select recipient, gathered from success_notices where recipient = any ($1)",
    [[...new Set(wanted.map(({ to }) => to))]],
  );
  const byRecipient = new Map(
    rows.map(({ recipient, gathered }) => [recipient, new Map(Object.entries(gathered))]),
  );
  for (const { to, last, count } of wanted) {
    const gathered = byRecipient.set(to, byRecipient.get(to) ?? new Map()).get(to)!;
    const earlier = gathered.get(last.pipeline)?.count ?? 0;
    gathered.set(last.pipeline, {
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

export async function flushSuccesses({ services, tx, now }: AlertWork): Promise<void> {
  const due = await tx.query<{ recipient: string; sequence: number; gathered: Successes }>(
    `update success_notices set gathered = '{}', sequence = due.sequence + 1, quiet_until = $2
     from success_notices due where due.recipient = success_notices.recipient and due.quiet_until <= $1 and due.gathered <> '{}'
     returning due.*`,
    [now, later(now, QUIET)],
  );
  await enqueue(
    services,
    tx,
    due.map(({ recipient, sequence, gathered }) => {
      return {
        key: `success:${recipient}:${sequence}`,
        to: recipient,
        message: successMessage(gathered),
        priority: "normal",
        mode: "once",
      };
    }),
  );
}
