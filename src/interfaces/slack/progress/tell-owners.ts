import { byPipeline } from "../../../../blocks/runs/group-card.ts";
import { askOwnerMessage, ownerNotice, type RerunNews } from "../../../../blocks/runs/owner-notices.ts";
import { mutingOf } from "../../../alerts/notify/mute.ts";
import { activeMutes } from "../../../alerts/tables/subscriptions.ts";
import { loadRuns } from "../../../scheduler/tables/runs/load.ts";
import type { Catalog } from "../../../model/catalog.ts";
import { later } from "../../../model/clock.ts";
import type { Run } from "../../../model/run.ts";
import type { Mute } from "../../../model/subscription.ts";
import { enqueue, type Outgoing } from "../../../platform/outbox/enqueue.ts";
import { UNSENT_KEPT } from "../tidy.ts";
import type { Services } from "../../../services.ts";
import { claimUntoldReruns } from "../../../scheduler/tables/reruns.ts";

const BATCH = 20;

/** Reads stored reruns, so that owners hear of those made through the API too. True if more may be waiting. */
export function tellOwners(services: Services): Promise<boolean> {
  return services.db.transaction(async (tx) => {
    const reruns = await claimUntoldReruns(tx, BATCH);
    const catalog = await services.engine.catalog(tx);
    const mutes = reruns.length > 0 ? await activeMutes(tx, services.clock.now()) : [];
    for (const rerun of reruns) {
      if (later(rerun.createdAt, UNSENT_KEPT) < services.clock.now()) continue;
      const loaded = new Map(
        (await loadRuns(tx, [...rerun.runIds, ...rerun.askedRunIds])).map((run) => [run.id, run]),
      );
      const runsOf = (ids: number[]): Run[] => ids.flatMap((id) => loaded.get(id) ?? []);
      const news = { ...rerun, runs: runsOf(rerun.runIds), pipelines: catalog.pipelines };
      if (news.runs.length === 0) continue;
      await enqueue(services, tx, [
        ...notices(catalog, news, mutes),
        ...questions(services, catalog, news, runsOf(rerun.askedRunIds)),
      ]);
    }
    return reruns.length === BATCH;
  });
}

/** One message for each owner, whatever number of their pipelines it touches, unless they have muted them all. */
function notices(catalog: Catalog, news: RerunNews, mutes: Mute[]): Outgoing[] {
  const owned = new Map<string, Run[]>();
  for (const [name, runs] of byPipeline(news.runs)) {
    for (const owner of catalog.pipelines.get(name)?.owners ?? []) {
      if (`slack:${owner}` !== news.requestedBy) owned.set(owner, (owned.get(owner) ?? []).concat(runs));
    }
  }
  return [...owned].flatMap(([to, runs]) => {
    const subjects = runs.map((run) => ({ ...run, team: catalog.pipelines.get(run.pipeline)?.team }));
    const { muted, except } = mutingOf(mutes, to, subjects);
    if (muted) return [];
    return {
      key: `rerun:${to}:${news.id}`,
      to,
      members: { except: [...except, news.requestedBy.replace("slack:", "")] },
      message: ownerNotice(news, runs),
      priority: "normal",
      mode: "once",
    };
  });
}

function questions(services: Services, catalog: Catalog, news: RerunNews, asked: Run[]): Outgoing[] {
  const { channels, admins } = services.project.settings;
  return [...byPipeline(asked)].flatMap(([name, runs]) => {
    const pipeline = catalog.pipelines.get(name);
    const channel = pipeline?.alerts.channel ?? channels.alerts;
    const recipients = pipeline?.owners.length ? pipeline.owners : channel ? [channel] : admins;
    const message = askOwnerMessage(news, runs);
    return recipients.map((to): Outgoing => {
      return { key: `rerun-ask:${to}:${name}:${news.id}`, to, message, priority: "normal", mode: "once" };
    });
  });
}
