import { parseMoment } from "../calendar/typed-dates.ts";
import { Refusal } from "../errors.ts";

// How a stretch of time is written, in every command: `[from <time>] [until <time> | for <length>]`.

export interface TypedWindow {
  from?: string | undefined;
  until?: string | undefined;
}

/** Which end of a window a word such as `until` or `--for=2h` introduces, and the value that it carries. */
function windowKeyword(word: string): { end: keyof TypedWindow; value: string[] } | undefined {
  const [, keyword, value] = /^(?:--)?(from|until|till|to|for)(?:[=:](.*))?$/i.exec(word) ?? [];
  if (!keyword) return undefined;
  return { end: keyword.toLowerCase() === "from" ? "from" : "until", value: value ? [value] : [] };
}

/** Splits the window off the words that come before it. */
export function takeWindow(typed: string[]): TypedWindow & { words: string[] } {
  const words: string[] = [];
  const ends: { from?: string[]; until?: string[] } = {};
  let part = words;
  for (const word of typed) {
    const keyword = windowKeyword(word);
    if (keyword) part = ends[keyword.end] = keyword.value;
    else part.push(word);
  }
  return { words, from: ends.from?.join(" "), until: ends.until?.join(" ") };
}

/** For a mute, which always begins now, so that `until` and `for` add nothing. */
export function dropWindowKeyword(word: string): string[] {
  const keyword = windowKeyword(word);
  if (keyword?.end !== "from") return keyword?.value ?? [word];
  throw new Refusal("invalid", "A mute begins now. Say only when it ends, such as 2h or until 9am.");
}

export function readMoment(text: string, since: Date, zone: string, field: string): Date {
  const moment = parseMoment(text, since, zone);
  if (moment) return moment;
  const problem = `"${text.slice(0, 60)}" is not a time. Try 18:00, tomorrow 6am, mon, 5 Mar 09:00 or 2h.`;
  throw new Refusal("invalid", problem, { [field]: problem });
}

/** The end counts from the start: "from 22:00 for 2h" ends at midnight, and "until 02:00" at the next 02:00 after it. */
export function readWindow(
  typed: TypedWindow,
  now: Date,
  zone: string,
): { from: Date | undefined; until: Date | undefined } {
  const from = typed.from === undefined ? undefined : readMoment(typed.from, now, zone, "from");
  if (typed.until === undefined) return { from, until: undefined };
  const namesDay = /today|tomorrow/i.test(typed.until);
  return { from, until: readMoment(typed.until, namesDay ? now : (from ?? now), zone, "until") };
}
