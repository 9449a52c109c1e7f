import { claimChanges } from "../../../scheduler/tables/changes.ts";
import type { Change } from "../../../model/change.ts";
import { DAY, later, MINUTE, SECOND } from "../../../model/clock.ts";
import type { Duty } from "../../../model/duty.ts";
import { enqueue } from "../../../platform/outbox/enqueue.ts";
import { wakeLater } from "../sender/sender.ts";
import type { Services } from "../../../services.ts";
import { isUnavailable, type Transaction } from "../../../platform/storage/database.ts";
import { slackIsOn } from "../../../platform/slack/client.ts";
import { follow } from "../../../../commands/toolkit/follow.ts";
import { progressReader } from "./progress-reader.ts";
import type { Followed } from "./progress-render.ts";

const RENDERS_IN_PASS = 20;
/** A message rests this many times as long as it took to render, so a huge one cannot take over the process. */
const REST_FACTOR = 10;
const REST = SECOND;

/** Keeps progress messages up to date, and tells owners of reruns. */
export function progressDuty(services: Services): Duty {
  const { db } = services;
  const wakeAfterRest = wakeLater(services, progressReader.name, 200);
  return {
    name: progressReader.name,
    role: "slack",
    every: 10 * SECOND,
    async pass(now) {
      const more = await db.transaction((tx) => noteChanges(services, tx, now));
      if (!slackIsOn(services)) return more ? now : undefined;
      const due = await db.query<Followed & { changed: number }>(
        `select key, channel, thread_of, user_id, title, note, created_at, changed from progress_messages
         where changed <> rendered and rest_until <= now() order by rest_until limit ${RENDERS_IN_PASS}`,
      );
      for (const followed of due) await render(services, followed);

      const [left] = await db.query<{ resting: boolean; untold: boolean; refreshAt: Date | null }>(
        `select exists (select from progress_messages where changed <> rendered) as resting,
           exists (select from reruns where not owners_told) as untold,
           (select min(refresh_at) from progress_messages) as refresh_at`,
      );
      const moreUntold = left!.untold && (await (await import("./tell-owners.ts")).tellOwners(services));
      if (more || moreUntold || due.length === RENDERS_IN_PASS) return now;
      if (left!.resting) wakeAfterRest();
      return left!.refreshAt ?? undefined;
    },
  };
}

async function noteChanges(services: Services, tx: Transaction, now: Date): Promise<boolean> {
  const { changes, more } = await claimChanges(tx, progressReader.name);
  const watched = changes.filter((change) => change.watched);
  await followInOwnChannels(services, tx, watched);
  const idsOf = (list: Change[]): number[] => [...new Set(list.map((change) => change.runId))];
  // Locked in key order, since another replica may be marking the same messages.
  await tx.query(
    `with touched as (
       select key, bool_or(run_id = any($2)) as by_run from progress_runs where run_id = any($1) group by key
     ), locked as (
       select key from progress_messages
       where not ended and key in (select key from touched union select key from progress_messages where refresh_at <= $3)
       order by key for no key update
     )
     update progress_messages m set changed = changed + 1, refresh_at = null,
       rest_until = case when by_run then short_rest_until else rest_until end
     from locked left join touched using (key) where m.key = locked.key`,
    [idsOf(watched), idsOf(watched.filter((change) => change.kind === "run")), now],
  );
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
    const shown = await tx.query(
      "select from progress_runs join progress_messages using (key) where run_id = $1 and generation >= $2 and channel = $3",
      [runId, generation, channel],
    );
    if (shown.length === 0)
      await follow(services, tx, { key: `run:${runId}:${generation}`, runIds: [runId], channel });
  }
}

async function render(services: Services, followed: Followed & { changed: number }): Promise<void> {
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
    // Another replica may have stored a newer state meanwhile.
    const newest = await tx.query(
      `update progress_messages set rendered = $2, refresh_at = $3, ended = $6 and changed = $2,
         short_rest_until = now() + $4::float8 * interval '1 ms',
         rest_until = now() + (case when changed = $2 then $5::float8 else $4::float8 end) * interval '1 ms'
       where key = $1 and rendered < $2 returning 1`,
      [followed.key, followed.changed, refreshAt, shortRest, Math.max(REST, shortRest), ended],
    );
    if (newest.length > 0) await enqueue(services, tx, outgoing);
  });
}
