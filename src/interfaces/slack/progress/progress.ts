import { inHalves, inSavepoints } from "../../../platform/storage/isolate.ts";
import { claimChanges, readApart } from "../../../scheduler/tables/changes.ts";
import { type Change, type ChangeReader, runIdsOf } from "../../../model/change.ts";
import { DAY, later, MINUTE, SECOND } from "../../../model/clock.ts";
import type { Duty } from "../../../model/duty.ts";
import { enqueue } from "../../../platform/outbox/enqueue.ts";
import { wakeLater } from "../sender/sender.ts";
import type { Services } from "../../../services.ts";
import { isUnavailable, type Transaction } from "../../../platform/storage/database.ts";
import { slackIsOn } from "../../../platform/slack/client.ts";
import { follow, PROGRESS_DUTY } from "../../../operations/runs/progress-messages.ts";
import { isFinalRun } from "../../../model/run.ts";
import {
  dueForRendering,
  isFollowedIn,
  markChangedByRuns,
  markRendered,
  type ProgressMessage,
  progressOutlook,
} from "../../../scheduler/tables/progress.ts";
import { claimNewlyStale } from "../tables/stale-notices.ts";

const RENDERS_IN_PASS = 20;
/** Renderings of a message are this many times as far apart as one takes, so a huge one cannot hog the process. */
const REST_FACTOR = 10;
const REST = SECOND;

export const progressReader: ChangeReader = {
  name: PROGRESS_DUTY,
  // Owners are told of a rerun however it was asked for, so an unwatched one must wake the duty too.
  wants: (change) =>
    change.watched ||
    (change.kind === "run" &&
      (change.origin === "rerun" || change.origin === "backfill") &&
      !isFinalRun(change.state)),
  urgent: true,
};

/** Keeps progress messages up to date, and tells owners of reruns. */
export function progressDuty(services: Services): Duty {
  const { db } = services;
  const wakeAfterRest = wakeLater(services, PROGRESS_DUTY, 200);
  return {
    name: PROGRESS_DUTY,
    role: "slack",
    every: 10 * SECOND,
    async pass(now) {
      const more = await db.transaction((tx) => noteChanges(services, tx, now));
      if (!slackIsOn(services)) return more ? now : undefined;
      const due = await dueForRendering(db, RENDERS_IN_PASS);
      let bad = 0;
      for (const followed of due)
        bad += (
          await inHalves(services.log, "a progress message", [followed], () => render(services, followed))
        ).length;

      const left = await progressOutlook(db);
      const moreUntold = left.untold && (await (await import("./owner-notices.ts")).tellOwners(services));
      if (more || moreUntold || (due.length === RENDERS_IN_PASS && bad < due.length)) return now;
      if (left.resting) wakeAfterRest();
      return left.refreshAt ?? undefined;
    },
  };
}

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
        if (runs.length === 0) return;
        const { staleNotices } = await import("./owner-notices.ts");
        await inSavepoints({ log: services.log, tx }, "a stale run", runs, async (some) =>
          enqueue(services, tx, await staleNotices(services, tx, some, now)),
        );
      });
      return undefined;
    },
  };
}

async function noteChanges(services: Services, tx: Transaction, now: Date): Promise<boolean> {
  const { changes, more } = await claimChanges(tx, PROGRESS_DUTY);
  const watched = changes.filter((change) => change.watched);
  await readApart({ log: services.log, tx }, PROGRESS_DUTY, watched, async (some) => {
    await followInOwnChannels(services, tx, some);
    await markChangedByRuns(
      tx,
      runIdsOf(some),
      runIdsOf(some, (change) => change.kind === "run"),
      now,
    );
  });
  // Messages also fall due for a refresh when nothing has changed.
  if (watched.length === 0) await markChangedByRuns(tx, [], [], now);
  return more;
}

/** For pipelines that ask for a progress message with `progress`. */
async function followInOwnChannels(services: Services, tx: Transaction, changes: Change[]): Promise<void> {
  const starts = changes.filter(
    (change) =>
      change.kind === "run" &&
      change.origin !== "backfill" &&
      (change.state === "running" || change.elapsed !== undefined),
  );
  if (starts.length === 0 || !slackIsOn(services)) return;
  const { pipelines } = await services.engine.catalog(tx);
  for (const { pipeline, runId, generation } of starts) {
    const channel = pipelines.get(pipeline)?.progress;
    if (!channel) continue;
    if (!(await isFollowedIn(tx, channel, runId, generation)))
      await follow(services, tx, { key: `run:${runId}:${generation}`, runIds: [runId], channel });
  }
}

async function render(services: Services, followed: ProgressMessage): Promise<void> {
  const { renderProgress } = await import("./progress-render.ts");
  const began = performance.now();
  const { outgoing, atRest, ended } = await renderProgress(services, followed).catch((err: unknown) => {
    if (isUnavailable(err)) throw err;
    services.log.error({ err, key: followed.key }, "A progress message could not be rendered");
    return { outgoing: [], atRest: false, ended: false };
  });
  const shortRest = Math.min(10 * SECOND, (performance.now() - began) * REST_FACTOR);
  const now = services.clock.now();
  const refreshAt = !atRest && now < later(followed.createdAt, 7 * DAY) ? later(now, MINUTE) : null;
  await services.db.transaction(async (tx) => {
    const next = { refreshAt, ended, shortRest, rest: Math.max(REST, shortRest) };
    if (await markRendered(tx, followed, next)) await enqueue(services, tx, outgoing);
  });
}
