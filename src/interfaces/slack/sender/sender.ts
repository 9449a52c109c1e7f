import { DAY, later, SECOND } from "../../../model/clock.ts";
import type { Duty } from "../../../model/duty.ts";
import type { Services } from "../../../services.ts";
import { slackIsOn } from "../../../platform/slack/client.ts";
import { isGroupId } from "../../../platform/slack/directory.ts";
import { type Failure, failureOf } from "../../../platform/slack/failures.ts";
import {
  claim,
  EVERYTHING,
  FAILURES_AHEAD,
  holdSending,
  type Lane,
  slackOutlook,
  PROGRESS,
  PROGRESS_EDIT_SECONDS,
  type SlackRow,
} from "../../../platform/tables/outbox/slack-claims.ts";
import { deliver } from "./deliver.ts";
import { enqueue, type Outgoing } from "../../../platform/outbox/enqueue.ts";
import { PRIORITIES, PROGRESS_LANE, TASK_POST, URGENT_LANE } from "../../../model/message.ts";
import { asSent, membersFor } from "./mentions.ts";
import {
  awaitPicture,
  giveUp,
  markSent,
  postpone,
  repost,
  retryTime,
  type Sent,
  whileLeased,
} from "../../../platform/tables/outbox/sending.ts";
import { reportFileRefused, reportGone, reportRefused, reportUploads } from "./undeliverable.ts";

/** Long enough for any outage, and short enough that turning Slack on does not send the whole past. */
export const UNSENT_KEPT = 7 * DAY;
const LONGEST_BACK_OFF = 30 * SECOND;
/** This many messages unanswered in a row are an outage, rather than something about one message. */
const OUTAGE = 8;
const BATCHES_IN_PASS = 25;

export function slackSenders(services: Services): Duty[] {
  const wakeProgress = wakeLater(services, PROGRESS_LANE, PROGRESS_EDIT_SECONDS * SECOND);
  const sender = (lane: Lane): Duty => ({
    name: lane,
    role: "slack",
    every: 10 * SECOND,
    async pass() {
      if (!slackIsOn(services)) return undefined;
      let unanswered = 0;
      for (let batch = 0; batch < BATCHES_IN_PASS; batch++) {
        const now = services.clock.now();
        const rows = await claim(services.db, lane, now);
        if (rows.length === 0) {
          const { next, progressWaits } = await slackOutlook(services.db, now);
          if (progressWaits && lane === PROGRESS_LANE) wakeProgress();
          else if (progressWaits && batch > 0) services.queue.wake(PROGRESS_LANE);
          // Replies may have been waiting for a progress message to be posted.
          if (lane === PROGRESS_LANE && batch > 0) services.queue.wake(URGENT_LANE);
          return next ?? undefined;
        }
        const failures = await Promise.all(
          rows.map((row) => whileLeased(services.db, row, () => send(services, lane, row))),
        );
        unanswered = failures.every((failure) => failure?.kind === "unsure") ? unanswered + rows.length : 0;
        // In an outage, try only one batch a second, however long the queue.
        if (unanswered >= OUTAGE) await holdSending(services.db, EVERYTHING, later(now, SECOND), "outage");
      }
      return services.clock.now();
    },
  });
  return [sender(URGENT_LANE), sender(PROGRESS_LANE)];
}

async function send(services: Services, lane: Lane, row: SlackRow): Promise<Failure | undefined> {
  let failure: Failure | undefined;
  const failed = (error: unknown): undefined => {
    failure = failureOf(error);
  };
  if (isGroupId(row.destination)) {
    const members = await membersFor(services, row).catch(failed);
    if (members) await passToMembers(services, row, members);
  } else {
    const sent = await deliver(services, await asSent(services, row)).catch(failed);
    if (sent) await record(services, row, sent);
  }
  if (failure) await handleFailure(services, lane, row, failure);
  if (row.key.startsWith(TASK_POST)) await services.engine.nudge(row.key);
  return failure;
}

async function record(services: Services, row: SlackRow, sent: Sent): Promise<void> {
  const { pictureRefused } = sent;
  await (sent.awaitsPicture ? awaitPicture : markSent)(services.db, row, sent, services.clock.now());
  if (pictureRefused) await services.db.transaction((tx) => reportUploads(services, tx, pictureRefused));
}

/** Whether the same call may succeed later. */
function isTransient({ payload, failures }: SlackRow, { kind, reason, unlisted }: Failure): boolean {
  // An app that may not upload can still post, so this must not hold the other messages.
  if (payload.file && reason === "missing_scope") return false;
  if (unlisted) return failures < FAILURES_AHEAD;
  return kind === "limited" || kind === "unsure" || kind === "broken";
}

async function passToMembers(
  services: Services,
  row: SlackRow,
  members: Map<string, boolean>,
): Promise<void> {
  const group = row.destination;
  const isOnce = row.payload.mode === "once";
  const copies = [...members].flatMap(([member, wanted]): Outgoing | [] => {
    if (isOnce && !wanted) return [];
    const own = (key: string): string =>
      key.includes(group) ? key.replace(group, member) : `${key}:${member}`;
    const threadOf = row.threadOf ? own(row.threadOf) : undefined;
    // An edit may have overtaken the group's first message, which its members must still get.
    const mode = isOnce ? "once" : wanted ? undefined : "edit";
    const priority = PRIORITIES[row.priority]!;
    return { ...row.payload, mode, members: undefined, key: own(row.key), to: member, threadOf, priority };
  });
  await services.db.transaction(async (tx) => {
    await enqueue(services, tx, copies);
    await markSent(tx, row, { hash: row.hash }, services.clock.now());
  });
}

async function handleFailure(services: Services, lane: Lane, row: SlackRow, failure: Failure): Promise<void> {
  const { db, log } = services;
  const { kind, reason } = failure;
  const about = { key: row.key, to: row.destination, reason };
  if (isTransient(row, failure)) return wait(services, lane, row, failure);

  if (kind === "target" && (row.ts || row.threadOf)) {
    return repost(db, row, row.destination, row.ts ? row.threadOf : null);
  }
  if (kind === "destination" && row.fallbackTo && row.fallbackTo !== row.destination) {
    return repost(db, row, row.fallbackTo, null);
  }
  log.warn(about, "Slack will not take a message");
  await db.transaction(async (tx) => {
    await giveUp(tx, row, reason);
    if (row.key.startsWith(TASK_POST)) return;
    if (row.payload.file) await reportFileRefused(services, tx, row, reason);
    else await (kind === "destination" ? reportGone : reportRefused)(services, tx, row, reason);
  });
}

async function wait(services: Services, lane: Lane, row: SlackRow, failure: Failure): Promise<void> {
  const { db, log } = services;
  const { kind, reason } = failure;
  const now = services.clock.now();
  const until =
    kind === "unsure"
      ? retryTime(now, row.failures, LONGEST_BACK_OFF)
      : later(now, failure.retryAfter ?? LONGEST_BACK_OFF);

  if (kind === "limited") await holdSending(db, row.scope, until, reason);
  else if (kind === "broken") {
    log.error({ reason }, "Slack refuses the bot token. Messages are kept until it is mended");
    await holdSending(db, EVERYTHING, until, reason);
  } else if (row.failures === 1)
    log.warn({ key: row.key, reason }, "Slack is not answering. Messages are kept");
  if (lane === URGENT_LANE && row.failures < FAILURES_AHEAD)
    await holdSending(db, PROGRESS, until, "alerts go first");

  const doubtSince = row.ts ? null : (row.doubtSince ?? (kind === "unsure" ? row.claimedAt : null));
  await postpone(db, row, { until, error: reason, failed: kind === "unsure", doubtSince });
}

/** Wakes a duty after a delay in real time, which rate limits follow and a test's clock does not. One timer at most. */
export function wakeLater(services: Pick<Services, "queue">, duty: string, delay: number): () => void {
  let timer: NodeJS.Timeout | undefined;
  return () => {
    timer ??= setTimeout(() => {
      timer = undefined;
      services.queue.wake(duty);
    }, delay).unref();
  };
}
