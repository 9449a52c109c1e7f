import type { RunState } from "../src/model/run.ts";
import type { TaskState } from "../src/model/task.ts";
import { count } from "../src/model/text/words.ts";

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
