// One message in place of many: for successes, and for what a pause let pass.
import { runDetail } from "../../model/calendar/labels.ts";
import { groupedBy } from "../../model/group-by.ts";
import type { EndedPause, Successes } from "../../model/notices.ts";
import { inSavepoints } from "../../platform/storage/isolate.ts";
import { enqueue, type Outgoing } from "../../platform/outbox/enqueue.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import type { Change } from "../../model/change.ts";
import { later, MINUTE } from "../../model/clock.ts";
import {
  alertSubjectOf,
  topicCovers,
  type AlertSubject,
  type Mute,
  type Subscription,
} from "../../model/subscription.ts";
import { muteOf } from "../notify/mute.ts";
import {
  gatheredFor,
  saveGathered,
  takeGathered,
  markSummarised,
  unsummarisedPauses,
} from "../tables/notices.ts";
import { activeMutes, subscriptionsTo } from "../tables/subscriptions.ts";
import type { AlertWork } from "../work.ts";
import { pauseOf, pauseTouches } from "../../model/pause.ts";
import { pauseToll } from "../../scheduler/tables/runs/alerting.ts";
import { timetablesDueBefore } from "../../scheduler/tables/timetables.ts";

/** The first success is told at once. Those that follow within this time make one message. */
const QUIET = 10 * MINUTE;

function recipientsOf(subject: AlertSubject, subscriptions: Subscription[], mutes: Mute[]): string[] {
  const following = subscriptions.filter((one) => topicCovers(one, subject)).map((one) => one.recipient);
  return [...new Set(following)].filter((to) => !muteOf(mutes, to, subject));
}

export async function gatherSuccesses(work: AlertWork, succeeded: Change[]): Promise<void> {
  const { tx, catalog, now } = work;
  if (succeeded.length === 0) return;
  const subscriptions = await subscriptionsTo(tx, ["success"]);
  if (subscriptions.length === 0) return;

  const series = groupedBy(succeeded, ({ pipeline, partition }) => `${pipeline}\n${partition}`);
  const mutes = await activeMutes(tx, now);
  const wanted = [...series].flatMap(([key, ended]) => {
    const last = ended.at(-1)!;
    const subject = alertSubjectOf(catalog, last);
    return recipientsOf(subject, subscriptions, mutes).map((to) => ({ to, key, last, added: ended.length }));
  });
  if (wanted.length === 0) return;

  const runs = new Map(
    (await loadRuns(tx, [...new Set(wanted.map(({ last }) => last.runId))])).map((run) => [run.id, run]),
  );
  const rows = await gatheredFor(tx, [...new Set(wanted.map(({ to }) => to))]);
  const byRecipient = Object.fromEntries(rows.map(({ recipient, gathered }) => [recipient, gathered]));
  for (const { to, key, last, added } of wanted) {
    const gathered = (byRecipient[to] ??= {});
    const when = runDetail(runs.get(last.runId)!);
    const count = (gathered[key]?.count ?? 0) + added;
    gathered[key] = { count, runId: last.runId, when, took: last.elapsed };
  }
  await saveGathered(tx, byRecipient, now);
  await flushSuccesses(work);
}

export async function flushSuccesses(work: AlertWork): Promise<void> {
  const { services, tx, catalog, now } = work;
  const due = await takeGathered(tx, now, later(now, QUIET));
  if (due.length === 0) return;
  const subscriptions = await subscriptionsTo(tx, ["success"]);
  const mutes = await activeMutes(tx, now);
  const noticesOf = ({ recipient: to, sequence, gathered }: (typeof due)[number]): Outgoing[] => {
    const own = subscriptions.filter(({ recipient }) => recipient === to);
    const successes = new Map<string, Successes[string]>();
    for (const [key, one] of Object.entries(gathered).sort(([, a], [, b]) => a.runId - b.runId)) {
      const [pipeline = "", partition = ""] = key.split("\n");
      const subject = alertSubjectOf(catalog, { pipeline, partition });
      // They may have unsubscribed or muted it since it was gathered. A key from an older version names no partition.
      if (key.includes("\n") && recipientsOf(subject, own, mutes).length === 0) continue;
      successes.set(pipeline, { ...one, count: one.count + (successes.get(pipeline)?.count ?? 0) });
    }
    if (successes.size === 0) return [];
    const message = services.render.successMessage(Object.fromEntries(successes));
    return [{ key: `success:${to}:${sequence}`, to, message, priority: "normal", mode: "once" }];
  };
  await inSavepoints(work, "a notice of successes", due, (some) =>
    enqueue(services, tx, some.flatMap(noticesOf)),
  );
}

const LONGEST_WAIT_FOR_PLANNER = 5 * MINUTE;

/** One message for each pause that has ended, in place of an alert for every deadline that it let pass. */
export async function summarisePauses(work: AlertWork): Promise<void> {
  const pauses = await unsummarisedPauses(work.tx, work.now);
  const bad = await inSavepoints(work, "a pause's summary", pauses, (some) => summarise(work, some));
  for (const { id } of bad) await markSummarised(work.tx, id);
}

async function summarise(work: AlertWork, pauses: EndedPause[]): Promise<void> {
  const { services, tx, catalog, now } = work;
  const { render, project } = services;
  for (const pause of pauses) {
    const partition = pause.kind === "partition" ? pause.target : "";
    const held = [...catalog.pipelines.keys()].filter((pipeline) =>
      pauseTouches(catalog, pause, { pipeline, partition }),
    );
    // The planner must first skip or catch up the slots that passed.
    const unplanned = await timetablesDueBefore(tx, held, partition || null, pause.endsAt);
    const waits = unplanned.some((timetable) => !pauseOf(catalog, timetable, now));
    if (waits && now < later(pause.endsAt, LONGEST_WAIT_FOR_PLANNER)) continue;
    const toll = await pauseToll(tx, held, partition || null, pause);
    await markSummarised(tx, pause.id);
    // A pipeline that another pause still holds has not resumed.
    const byChannel = groupedBy(
      toll.filter(({ pipeline }) => !pauseOf(catalog, { pipeline, partition }, pause.endsAt)),
      ({ pipeline }) => catalog.pipelines.get(pipeline)?.alerts.channel ?? project.settings.channels.alerts,
    );
    for (const [to, rows] of byChannel) {
      const key = `pause-summary:${pause.id}:${to}`;
      const message = render.pauseSummaryMessage(pause, rows);
      if (to) await enqueue(services, tx, [{ key, to, message, priority: "normal", mode: "once" }]);
    }
  }
}
