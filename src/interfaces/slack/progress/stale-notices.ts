import { type StaleCause, staleNotice } from "../../../../blocks/runs/stale.ts";
import { mutingOf } from "../../../alerts/notify/mute.ts";
import { activeMutes } from "../../../alerts/tables/subscriptions.ts";
import { DAY, later, SECOND } from "../../../model/clock.ts";
import type { Duty } from "../../../model/duty.ts";
import { groupedBy } from "../../../model/group-by.ts";
import { enqueue, type Outgoing } from "../../../platform/outbox/enqueue.ts";
import { UNSENT_KEPT } from "../tidy.ts";
import { isCurrent, staleWorkOf } from "../../../reports/stale.ts";
import type { Services } from "../../../services.ts";
import type { Transaction } from "../../../platform/storage/database.ts";
import { slackIsOn } from "../../../platform/slack/client.ts";
import type { StaleRun } from "../../../scheduler/tables/runs/reported.ts";
import { runsAskedAboutSince } from "../../../scheduler/tables/reruns.ts";
import { claimNewlyStale, markTold, pipelinesToldSince } from "../tables/stale-notices.ts";
import { staleCausesOf } from "../../../scheduler/tables/runs/staleness.ts";

/** Late data can make runs stale all day. While a notice this recent is unresolved, such runs cause no new one. */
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

/** One message for each owner. It leaves out the runs that they made stale themselves, or were asked to rerun. */
async function noticesOf(
  services: Services,
  tx: Transaction,
  runs: StaleRun[],
  now: Date,
): Promise<Outgoing[]> {
  const catalog = await services.engine.catalog(tx);
  const asked = new Set(await runsAskedAboutSince(tx, later(now, -UNSENT_KEPT)));
  const toldLately = await pipelinesToldSince(tx, later(now, -NOTICE_STANDS));
  const news = runs.filter((run) => isCurrent(catalog, run) && !asked.has(run.id));
  const owned: { owner: string; runs: StaleRun[]; causes: StaleCause[] }[] = [];
  for (const [name, own] of groupedBy(news, (run) => run.pipeline)) {
    const causes = await staleCausesOf(tx, own);
    if (causes.length === 0 && toldLately.includes(name)) continue;
    for (const owner of catalog.pipelines.get(name)!.owners) {
      const chose = causes.length > 0 && causes.every(({ startedBy }) => startedBy === `slack:${owner}`);
      if (!chose) owned.push({ owner, runs: own, causes });
    }
  }
  await markTold(
    tx,
    owned.flatMap((each) => each.runs),
    now,
  );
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
    const members = { except: [...except, ...chosenBy] };
    return muted ? [] : [{ key, to, members, message, priority: "normal", mode: "once" }];
  });
}
