import { staleNotice, type StaleCause } from "../../../../blocks/runs/stale.ts";
import { mutingOf } from "../../../alerts/notify/mute.ts";
import { activeMutes } from "../../../alerts/tables/subscriptions.ts";
import { DAY, later, SECOND } from "../../../model/clock.ts";
import type { Duty } from "../../../model/duty.ts";
import { groupedBy } from "../../../model/group-by.ts";
import { enqueue, type Outgoing } from "../../../platform/outbox/enqueue.ts";
import { UNSENT_KEPT } from "../tidy.ts";
import { isCurrent, STALE_ABOVE, staleWorkOf } from "../../../reports/stale.ts";
import type { Services } from "../../../services.ts";
import type { Transaction } from "../../../platform/storage/database.ts";
import { slackIsOn } from "../../../platform/slack/client.ts";
import { IS_STALE, type StaleRun } from "../../../scheduler/tables/runs/reported.ts";
import { runsAskedAboutSince } from "../../../scheduler/tables/reruns.ts";

/** Late data can make runs stale all day. While an owner's last notice is this fresh and unmended, it stands for them. */
const NOTICE_STANDS = DAY;

/** Tells owners when their runs go stale, whatever the cause. It reads the runs, so the engine need record nothing. */
export function staleNoticesDuty(services: Services): Duty {
  return {
    name: "stale-notices",
    role: "slack",
    every: 10 * SECOND,
    async pass(now) {
      if (!slackIsOn(services)) return undefined;
      await services.db.transaction(async (tx) => {
        const runs = await claimNewlyStale(tx);
        if (runs.length > 0) await enqueue(services, tx, await noticesOf(services, tx, runs, now));
      });
      return undefined;
    },
  };
}

/** A rerun that has not begun can still be called off, and what it made stale is then fresh again. */
const BELOW_UNBEGUN = `below(id) as (
  select child.id from runs child join edges on edges.child_id = child.id join runs parent on parent.id = edges.parent_id
  where child.stale and child.state = 'succeeded' and child.stale_pending
    and parent.started_at is null and parent.finished_at is null
  union
  select child.id from below join edges on edges.parent_id = below.id
  join runs child on child.id = edges.child_id where child.stale and child.stale_pending)`;

/** Also forgets the runs that were mended, since they may go stale again. */
async function claimNewlyStale(tx: Transaction): Promise<StaleRun[]> {
  const [turn] = await tx.query<{ taken: boolean }>(
    "select pg_try_advisory_xact_lock(hashtext('stale-notices')) as taken",
  );
  if (!turn!.taken) return [];
  await tx.query(
    `delete from stale_notices where not exists
       (select from runs where id = run_id and runs.generation = stale_notices.generation and ${IS_STALE})`,
  );
  return tx.query<StaleRun>(
    `with recursive ${BELOW_UNBEGUN}, claimed as (
       insert into stale_notices (run_id, generation) select id, generation from runs
       where ${IS_STALE} and not exists (select from stale_notices where run_id = id)
         and id not in (select id from below) returning run_id)
     select id, generation, pipeline, partition, date from claimed join runs on id = run_id order by date, id`,
  );
}

function causesOf(tx: Transaction, runs: StaleRun[]): Promise<StaleCause[]> {
  return tx.query<StaleCause>(
    `with recursive ${STALE_ABOVE}
     select distinct parent.pipeline, parent.started_by from above join edges on edges.child_id = above.id
     join runs parent on parent.id = edges.parent_id where edges.read_generation < parent.generation order by 1, 2`,
    [runs.map(({ id }) => id)],
  );
}

/** One message for each owner. Not for what they left stale themselves, or have been asked about. */
async function noticesOf(
  services: Services,
  tx: Transaction,
  runs: StaleRun[],
  now: Date,
): Promise<Outgoing[]> {
  const catalog = await services.engine.catalog(tx);
  const asked = new Set(await runsAskedAboutSince(tx, later(now, -UNSENT_KEPT)));
  const toldLately = await tx.query<{ pipeline: string }>(
    "select distinct pipeline from stale_notices join runs on id = run_id where sent_at > $1",
    [later(now, -NOTICE_STANDS)],
  );
  const news = runs.filter((run) => isCurrent(catalog, run) && !asked.has(run.id));
  const owned: { owner: string; runs: StaleRun[]; causes: StaleCause[] }[] = [];
  for (const [name, own] of groupedBy(news, (run) => run.pipeline)) {
    const causes = await causesOf(tx, own);
    if (causes.length === 0 && toldLately.some(({ pipeline }) => pipeline === name)) continue;
    for (const owner of catalog.pipelines.get(name)!.owners) {
      const chose = causes.length > 0 && causes.every(({ startedBy }) => startedBy === `slack:${owner}`);
      if (!chose) owned.push({ owner, runs: own, causes });
    }
  }
  await tx.query("update stale_notices set sent_at = $2 where run_id = any($1)", [
    owned.flatMap((each) => each.runs.map(({ id }) => id)),
    now,
  ]);
  const mutes = await activeMutes(tx, now);
  return [...groupedBy(owned, ({ owner }) => owner)].flatMap(([to, parts]): Outgoing[] => {
    const own = parts.flatMap((part) => part.runs);
    const subjects = own.map((run) => ({ ...run, team: catalog.pipelines.get(run.pipeline)!.team }));
    const { muted, except } = mutingOf(mutes, to, subjects);
    const causes = new Map(
      parts.flatMap((part) => part.causes).map((cause) => [JSON.stringify(cause), cause]),
    );
    const starters = new Set(
      [...causes.values()].map(({ startedBy }) => startedBy?.replace("slack:", "") ?? ""),
    );
    const chosenBy = starters.size === 1 ? [...starters] : [];
    const key = `stale:${to}:${own[0]!.id}:${own[0]!.generation}:${now.getTime()}`;
    const message = staleNotice(staleWorkOf(own), [...causes.values()]);
    return muted
      ? []
      : [
          {
            key,
            to,
            members: { except: [...except, ...chosenBy] },
            message,
            priority: "normal",
            mode: "once",
          },
        ];
  });
}
