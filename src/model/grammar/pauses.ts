import { parseDuration } from "../calendar/typed-dates.ts";
import { Refusal } from "../errors.ts";
import { PAUSE_KINDS, type PauseScope } from "../pause.ts";
import { takeWhy } from "./runs.ts";
import { joinTarget, LONGEST_TARGET, splitTarget } from "./targets.ts";
import { takeWindow, type TypedWindow } from "./windows.ts";
import { partitionWords } from "../partition.ts";

// `<target> [from <time>] [until <time> | for <length>] [because …]`, as Slack and the command line both read it.

/** `ingest-*`, `team:x`, `pool:z`, `partition:y`, or a set's name and a key, such as `region:us`. */
export function readPauseTarget(typed: string): PauseScope {
  const text = typed.trim().replace(/[,.]$/, "").slice(0, LONGEST_TARGET);
  const [, first = "", rest] = /^(\S+)\s+(.+)$/s.exec(text) ?? [];
  const prefixes = [...PAUSE_KINDS, ...partitionWords()];
  const { prefix = "pipeline", name } = splitTarget((rest && joinTarget(first, rest, prefixes)) ?? text);
  const [word, target] = name ? [prefix, name] : ["pipeline", text];
  if (word === "pipeline" && /\s/.test(target)) {
    throw new Refusal(
      "invalid",
      'Name one pipeline or pattern at a time, like this: "pause ingest-* for 2h because the warehouse is down".',
    );
  }
  const kind = PAUSE_KINDS.find((each) => each === word);
  return kind ? { kind, target } : { kind: "partition", set: word, target };
}

/** Where a length without its `for` begins, as in `ingest 2h`, which is how a mute is written. */
function bareLengthAt(words: string[]): number {
  // In `pool 2d`, that is the pool's name.
  const first =
    joinTarget(words[0] ?? "", "", [...PAUSE_KINDS, ...partitionWords()]) || words[0]?.endsWith(":") ? 2 : 1;
  return words.findIndex((_, index) => index >= first && parseDuration(words.slice(index).join(" ")));
}

export function readPauseWords(typed: string[]): TypedWindow & { target: string; why: string | undefined } {
  const { words, why } = takeWhy(typed);
  const { words: target, ...window } = takeWindow(words);
  const at = window.until === undefined ? bareLengthAt(target) : -1;
  if (at > 0) window.until = target.splice(at).join(" ");
  return { target: target.join(" "), ...window, why };
}
