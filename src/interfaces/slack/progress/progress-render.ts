import { context, message } from "../../../../blocks/layout.ts";
import type { Message } from "../../../model/message.ts";
import { md, mention, Mrkdwn } from "../../../../blocks/text.ts";
import { ALL_LISTED, groupCard, isAtRest } from "../../../../blocks/runs/group-card.ts";
import { pausesInTheWay } from "../../../../blocks/runs/pauses.ts";
import { heldNotes } from "../../../../blocks/runs/rerun-preview.ts";
import {
  calledOffCard,
  type ProgressExtras,
  runCard,
  supersededCard,
} from "../../../../blocks/runs/run-card.ts";
import { some } from "../../../model/text/words.ts";
import { timeLeftOfAll } from "../../../alerts/forecast/forecast.ts";
import { SYSTEM } from "../../../model/permissions.ts";
import { MINUTE } from "../../../model/clock.ts";
import { isFinalRun, pipelinesOf, type Run } from "../../../model/run.ts";
import { getRun } from "../../../operations/runs/runs.ts";
import type { Outgoing } from "../../../platform/outbox/enqueue.ts";
import type { Services } from "../../../services.ts";
import { isUnavailable, type Sql } from "../../../platform/storage/database.ts";
import { progressKey } from "../../../operations/runs/progress-messages.ts";
import {
  followedOutcomes,
  type FollowedRun,
  followedRuns,
  type ProgressMessage,
} from "../../../scheduler/tables/progress.ts";
import { loadRerun, pipelinesLeftStale, runsHeldBy } from "../../../scheduler/tables/reruns.ts";
import { firstBusyTask } from "../../../scheduler/tables/tasks/load.ts";

/** An edit notifies nobody, so whoever has waited this long is told of the end in the thread. */
const WORTH_TELLING = 2 * MINUTE;
const FEWEST_ENDS_FOR_PACE = 5;

export async function renderProgress(
  services: Services,
  followed: ProgressMessage,
): Promise<{ outgoing: Outgoing[]; atRest: boolean; ended: boolean }> {
  const { key, channel, userId, createdAt } = followed;
  const now = services.clock.now();
  const current = await followedRuns(services.db, key);
  const [first] = current;
  if (!first) return { outgoing: [], atRest: true, ended: false };
  const isGroup = current.length > 1;
  const runs = isGroup ? await followedGenerations(services.db, key, current, now) : current;
  const atRest = isAtRest(runs);
  const superseded = !isGroup && (first.superseded || first.calledOff);
  // A rerun leaves a run stale by leaving it out, or by being cancelled before reaching it.
  const unreached = current.filter((run) => run.calledOff && run.stale);
  const stale = pipelinesOf([...unreached, ...(await pipelinesLeftStale(services.db, key))]);
  const note = [followed.note, stale.length > 0 && `Left stale: ${some(stale)}`].filter(Boolean).join(" · ");
  const extras = await extrasFor(services, { ...followed, note }, runs);
  const card = !superseded
    ? await liveCard(services, key, runs, extras)
    : first.calledOff
      ? calledOffCard(first)
      : supersededCard(first, extras.title);

  const place = { to: channel, threadOf: followed.threadOf ?? undefined, fallbackTo: userId ?? undefined };
  const outgoing: Outgoing[] = [
    { ...place, key: progressKey(key), message: card, priority: atRest ? "final" : "progress" },
  ];
  const waited = runs.some(
    (run) => run.finishedAt && run.finishedAt.getTime() - createdAt.getTime() >= WORTH_TELLING,
  );
  if (atRest && waited && userId && !superseded) {
    outgoing.push({
      ...place,
      key: `${progressKey(key)}:end:${runs.every((run) => run.state === "succeeded")}`,
      threadOf: place.threadOf ?? progressKey(key),
      message: message(md`${mention(userId)} ${new Mrkdwn(card.text)}`),
      priority: "final",
      mode: "once",
    });
  }
  const ended = isGroup ? runs.every((run) => isFinalRun(run.state)) : first.calledOff;
  return { outgoing, atRest, ended };
}

async function liveCard(
  services: Services,
  key: string,
  runs: Run[],
  added: ProgressExtras,
): Promise<Message> {
  const catalog = await services.engine.catalog();
  const notes = pausesInTheWay(catalog, runs, services.clock.now());
  const held = heldNotes(await runsHeldBy(services.db, key), catalog.pipelines);
  const extras = { ...added, notes, blocks: [held, added.blocks] };
  const unknown = isAtRest(runs) || notes.length > 0;
  const timeLeft = unknown ? undefined : await timeLeftOfAll(services, runs);
  if (runs.length > 1) {
    const atThisPace = unknown ? undefined : timeLeftAtPace(runs, services.clock.now());
    const longer = atThisPace === undefined ? timeLeft : Math.max(atThisPace, timeLeft ?? 0);
    return groupCard({ key, runs, timeLeft: longer, extras, activity: await activityOf(services, runs) });
  }
  // Use the run that the extras were made from. A newer one could say "succeeded" while they do not.
  return runCard({ ...(await getRun(services, SYSTEM, runs[0]!.id)), run: runs[0]!, timeLeft, extras });
}

/** The forecast does not know that a batch's runs compete for pools and workers; the rate at which they end shows it. */
function timeLeftAtPace(runs: Run[], now: Date): number | undefined {
  const ends = runs.flatMap(({ state, finishedAt }) => (state === "succeeded" ? finishedAt!.getTime() : []));
  if (ends.length < FEWEST_ENDS_FOR_PACE || runs.some(({ pipeline }) => pipeline !== runs[0]!.pipeline))
    return undefined;
  const left = runs.filter(({ state }) => !isFinalRun(state)).length;
  return Math.round((left * (now.getTime() - Math.min(...ends))) / (ends.length - 1));
}

/** What the first few running runs are busy with: a task of each. */
async function activityOf({ db, engine }: Services, runs: Run[]): Promise<Map<number, string>> {
  const activity = new Map<number, string>();
  for (const run of runs.filter(({ state }) => state === "running").slice(0, ALL_LISTED)) {
    const [task] = await firstBusyTask(db, run.id);
    const { tasks } = await engine.definition(run.version);
    if (task && tasks.length > 1)
      activity.set(run.id, tasks.find(({ name }) => name === task.name)?.label ?? task.name);
  }
  return activity;
}

/** A fault in a feature's additions costs only those additions. */
async function extrasFor(
  services: Services,
  { title, note }: ProgressMessage,
  runs: Run[],
): Promise<ProgressExtras> {
  const { featuresWith } = await import("../../../../commands/index.ts");
  const pipeline = runs[0]!.pipeline;
  const extend = runs.every((run) => run.pipeline === pipeline)
    ? (await featuresWith(services.extensions))
        .flatMap(({ progress = {} }) => Object.entries(progress))
        .find(([name]) => name === pipeline)?.[1]
    : undefined;
  const finished = runs.every((run) => isFinalRun(run.state));
  const extras = await extend?.(services, { runs, finished }).catch((err: unknown) => {
    if (isUnavailable(err)) throw err;
    services.log.error({ err, pipeline }, "A progress message's additions could not be made");
    return undefined;
  });
  return { ...extras, title: extras?.title ?? title ?? undefined, blocks: [extras?.blocks, context(note)] };
}

/** A group's message shows the generation of each run that it started, whatever has been done with the run since. */
async function followedGenerations(sql: Sql, key: string, runs: FollowedRun[], now: Date): Promise<Run[]> {
  const outcomes = new Map((await followedOutcomes(sql, key)).map((outcome) => [outcome.id, outcome]));
  const rerun = await loadRerun(sql, key);
  const asked = rerun && { origin: rerun.kind.split(" ")[0] as Run["origin"], startedBy: rerun.requestedBy };
  return runs.map((run) => {
    if (!run.calledOff) return { ...run, ...asked, ...outcomes.get(run.id) };
    const stays = isFinalRun(run.state) || run.state === "blocked";
    const reason = `Its rerun was cancelled, so it ${stays ? `stays ${run.state}` : "goes on as it would have"}.`;
    return { ...run, ...asked, state: "cancelled", reason, finishedAt: run.finishedAt ?? now };
  });
}
