import { parseMoment } from "../../model/calendar/typed-dates.ts";
import { Refusal } from "../../model/errors.ts";
import type { PauseScope } from "../../model/pause.ts";
import { takeWhy } from "../runs/run-words.ts";

// `<target> [from <time>] [until <time> | for <length>] [because …]`, as Slack and the command line both read it.

export interface TypedWindow {
  from?: string | undefined;
  until?: string | undefined;
}

const LONGEST_TARGET = 200;

/** `ingest-*`, `team:x`, `pool:z`, `market:y`, `partition:y`, or a set's name and a key, such as `region:us`. */
export function readPauseTarget(typed: string): PauseScope {
  const text = typed.trim().replace(/[,.]$/, "").slice(0, LONGEST_TARGET);
  const [, prefix = "pipeline", target = text] =
    /^([\w.-]+)\s*[:=]\s*(.+)$/s.exec(text) ??
    /^(pipeline|team|pool|market|partition)\s+(.+)$/is.exec(text) ??
    [];
  const word = prefix.toLowerCase();
  if (word === "pipeline" && /\s/.test(target)) {
    throw new Refusal(
      "invalid",
      'Name one pipeline or pattern at a time, like this: "pause ingest-* for 2h because the warehouse is down".',
    );
  }
  if (word === "pipeline" || word === "team" || word === "pool" || word === "partition")
    return { kind: word, target };
  return { kind: "partition", set: word, target };
}

export function readPauseWords(typed: string[]): TypedWindow & { target: string; why: string | undefined } {
  const { words, why } = takeWhy(typed);
  const parts: Record<string, string[]> = { target: [] };
  let part = "target";
  for (const word of words) {
    const [, keyword, value] = /^(?:--)?(from|until|till|to|for)(?:[=:](.*))?$/i.exec(word) ?? [];
    if (keyword) parts[(part = keyword.toLowerCase() === "from" ? "from" : "until")] = value ? [value] : [];
    else parts[part]!.push(word);
  }
  return { target: parts.target!.join(" "), from: parts.from?.join(" "), until: parts.until?.join(" "), why };
}

/** The end counts from the start: "from 22:00 for 2h" ends at midnight, and "until 02:00" at the next 02:00 after it. */
export function readPauseWindow(
  typed: TypedWindow,
  now: Date,
  zone: string,
): { from: Date | undefined; until: Date | undefined } {
  function read(field: keyof TypedWindow, since: Date): Date | undefined {
    const text = typed[field];
    if (text === undefined) return undefined;
    const moment = parseMoment(text, since, zone);
    if (moment) return moment;
    const problem = `"${text.slice(0, 60)}" is not a time. Try 18:00, tomorrow 6am, mon, 5 Mar 09:00 or 2h.`;
    throw new Refusal("invalid", problem, { [field]: problem });
  }
  const from = read("from", now);
  const namesDay = /today|tomorrow/i.test(typed.until ?? "");
  return { from, until: read("until", namesDay ? now : (from ?? now)) };
}
