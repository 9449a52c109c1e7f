import { day, type LabelledRun, runDetail } from "../src/model/calendar/labels.ts";
import { timeIn } from "../src/model/calendar/zones.ts";
import { stringifyJson } from "../src/model/json.ts";
import type { Run, RunState } from "../src/model/run.ts";
import { type Absent, bold, md, type Mrkdwn, type Text } from "./text.ts";
import { andMore, clip, count, firstLine } from "../src/model/text/words.ts";
import type { TaskState } from "../src/model/task.ts";

/** A run's reason without an opening such as "Blocked:", since its state is shown beside it. */
export function reasonOf({ reason }: Pick<Run, "reason">, max: number): string {
  return firstLine(reason?.replace(/^(Blocked: |Skipped: |Cancelled:? )/, "") ?? "", max);
}

export function runName(run: LabelledRun): Mrkdwn {
  return md`${bold(run.pipeline)} (${runDetail(run)})`;
}

export function paramsText({ params }: Pick<Run, "params">, max: number): string {
  const pairs = Object.entries(params).map(
    ([name, value]) => `${name}=${firstLine(typeof value === "string" ? value : stringifyJson(value), 60)}`,
  );
  return clip(pairs.join(", "), max);
}

/** With the time, for a run that has no slot: a date may have many of those. */
export function runMoment(run: Run): string {
  if (run.slot) return runDetail(run);
  return [`${day(run.date)} ${timeIn(run.createdAt, run.zone)}`, run.partition].filter(Boolean).join(", ");
}

export type State = RunState | TaskState;

const EMOJI: Record<State, string> = {
  scheduled: "🗓️",
  waiting: "⏳",
  pending: "⏳",
  blocked: "⛔",
  queued: "🕒",
  running: "🔄",
  retrying: "🔁",
  succeeded: "✅",
  failed: "🔴",
  upstream_failed: "⛔",
  cancelled: "🚫",
  skipped: "⏭️",
};

export function stateEmoji(state: State): string {
  return EMOJI[state];
}

export function stateWord(state: State): string {
  return state === "upstream_failed" ? "not run" : state;
}

export function stateLabel(state: State): string {
  return `${stateEmoji(state)} ${stateWord(state)}`;
}

const MOST_PRESSING_FIRST: State[] = [
  "failed",
  "retrying",
  "running",
  "blocked",
  "queued",
  "waiting",
  "pending",
  "scheduled",
  "upstream_failed",
  "cancelled",
  "succeeded",
  "skipped",
];

/** How many are in each state, the most pressing first. */
export function tally(states: State[]): [State, number][] {
  const counts = new Map<State, number>();
  for (const state of states) counts.set(state, (counts.get(state) ?? 0) + 1);
  return MOST_PRESSING_FIRST.flatMap((state) => (counts.has(state) ? [[state, counts.get(state)!]] : []));
}

/** "🔴 2 failed · ✅ 10 succeeded" */
export function tallyText(states: State[]): string {
  return tally(states)
    .map(([state, many]) => `${stateEmoji(state)} ${count(many)} ${stateWord(state)}`)
    .join(" · ");
}

/** For a long list of runs or tasks: lines for the first few that failed, and for the first few that are running. */
export function failedAndRunning<Item extends { state: State }>(
  items: Item[],
  most: number,
  line: (item: Item) => Text,
): (Text | Absent)[] {
  return (["failed", "running"] as const).flatMap((shown) => {
    const matching = items.filter(({ state }) => (state === "retrying" ? "running" : state) === shown);
    const more = andMore(matching.length - most);
    return [...matching.slice(0, most).map(line), more && `${more} ${shown}`];
  });
}
