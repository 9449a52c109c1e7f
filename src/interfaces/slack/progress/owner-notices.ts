import { byPipeline } from "../../../../blocks/runs/group-card.ts";
import { askOwnerMessage, ownerNotice, type RerunNews } from "../../../../blocks/runs/owner-notices.ts";
import { type StaleCause, staleNotice } from "../../../../blocks/runs/stale.ts";
import { unlessMuted } from "../../../alerts/notify/mute.ts";
import { activeMutes } from "../../../alerts/tables/subscriptions.ts";
import { loadRuns } from "../../../scheduler/tables/runs/load.ts";
import { type Catalog, isRetired } from "../../../model/catalog.ts";
import { DAY, later } from "../../../model/clock.ts";
import { groupedBy } from "../../../model/group-by.ts";
import type { Run } from "../../../model/run.ts";
import type { Mute } from "../../../model/subscription.ts";
import { enqueue, type Outgoing } from "../../../platform/outbox/enqueue.ts";
import { UNSENT_KEPT } from "../sender/sender.ts";
import type { Services } from "../../../services.ts";
import type { Transaction } from "../../../platform/storage/database.ts";
import { inSavepoints } from "../../../platform/storage/isolate.ts";
import { staleWorkOf } from "../../../reports/stale.ts";
import { claimUntoldReruns, runsAskedAboutSince } from "../../../scheduler/tables/reruns.ts";
import type { StaleRun } from "../../../scheduler/tables/runs/reported.ts";
import { staleCausesOf } from "../../../scheduler/tables/runs/staleness.ts";
import { markTold, pipelinesToldSince } from "../tables/stale-notices.ts";
import { contactsOf } from "../../../alerts/notify/route.ts";

const BATCH = 20;
/** Late data can make runs stale all day. While a notice this recent is unresolved, such runs cause no new one. */
const NOTICE_STANDS = DAY;

/** Reads stored reruns, so that owners hear of those made through the API too. True if more may be waiting. */
export function tellOwners(services: Services): Promise<boolean> {
  return services.db.transaction(async (tx) => {
    const reruns = await claimUntoldReruns(tx, BATCH);
    const catalog = await services.engine.catalog(tx);
    const mutes = reruns.length > 0 ? await activeMutes(tx, services.clock.now()) : [];
    await inSavepoints({ log: services.log, tx }, "a notice of a rerun", reruns, async (some) => {
      for (const rerun of some) {
        if (later(rerun.createdAt, UNSENT_KEPT) < services.clock.now()) continue;
        const loaded = new Map(
          (await loadRuns(tx, [...rerun.runIds, ...rerun.askedRunIds])).map((run) => [run.id, run]),
        );
        const runsOf = (ids: number[]): Run[] => ids.flatMap((id) => loaded.get(id) ?? []);
        const news = { ...rerun, runs: runsOf(rerun.runIds), pipelines: catalog.pipelines };
        if (news.runs.length === 0) continue;
        await enqueue(services, tx, [
          ...rerunNotices(catalog, news, mutes),
          ...questions(services, catalog, news, runsOf(rerun.askedRunIds)),
        ]);
      }
    });
    return reruns.length === BATCH;
  });
}

/** One message for each owner, whatever number of their pipelines it touches, unless they have muted them all. */
function rerunNotices(catalog: Catalog, news: RerunNews, mutes: Mute[]): Outgoing[] {
  const owned = new Map<string, Run[]>();
  for (const [name, runs] of byPipeline(news.runs)) {
    for (const owner of catalog.pipelines.get(name)?.owners ?? []) {
      if (`slack:${owner}` !== news.requestedBy) owned.set(owner, (owned.get(owner) ?? []).concat(runs));
    }
  }
  return [...owned].flatMap(([to, runs]) => {
    const notice = { key: `rerun:${to}:${news.id}`, to, message: ownerNotice(news, runs) };
    return unlessMuted(catalog, mutes, runs, [news.requestedBy], notice);
  });
}

function questions(services: Services, catalog: Catalog, news: RerunNews, asked: Run[]): Outgoing[] {
  return [...byPipeline(asked)].flatMap(([name, runs]) => {
    const message = askOwnerMessage(news, runs);
    return contactsOf(services.project.settings, catalog.pipelines.get(name)).map((to): Outgoing => {
      return { key: `rerun-ask:${to}:${name}:${news.id}`, to, message, priority: "normal", mode: "once" };
    });
  });
}

/** One message for each owner. It leaves out the runs that they made stale themselves, or were asked to rerun. */
export async function staleNotices(
  services: Services,
  tx: Transaction,
  runs: StaleRun[],
  now: Date,
): Promise<Outgoing[]> {
  const catalog = await services.engine.catalog(tx);
  const asked = new Set(await runsAskedAboutSince(tx, later(now, -UNSENT_KEPT)));
  const toldLately = await pipelinesToldSince(tx, later(now, -NOTICE_STANDS));
  const news = runs.filter((run) => !isRetired(catalog, run) && !asked.has(run.id));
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
    const causes = new Map(
      parts.flatMap((part) => part.causes).map((cause) => [JSON.stringify(cause), cause]),
    );
    const starters = new Set([...causes.values()].map(({ startedBy }) => startedBy ?? ""));
    const key = `stale:${to}:${own[0]!.id}:${own[0]!.generation}:${now.getTime()}`;
    const message = staleNotice(staleWorkOf(own), [...causes.values()]);
    return unlessMuted(catalog, mutes, own, starters.size === 1 ? [...starters] : [], { key, to, message });
  });
}
