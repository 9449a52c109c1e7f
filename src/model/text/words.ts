import { DAY, HOUR, MINUTE, SECOND } from "../clock.ts";

export function count(value: number): string {
  return value.toLocaleString("en-US");
}

export function plural(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

/** "a, b and c", or "a, b and 12 more". */
export function some(names: string[], most = 5): string {
  const shown = names.length > most ? [...names.slice(0, most), `${count(names.length - most)} more`] : names;
  return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}`;
}

/** What ends a list that was cut: "…and 3 more", or "…and 3 more pauses" with a noun. False if none is left out. */
export function andMore(left: number, noun?: string): string | false {
  return left > 0 && `…and ${noun ? plural(left, `more ${noun}`) : `${count(left)} more`}`;
}

/** A line for each of the first items, then one that counts the rest. */
export function firstFew<Item, Line>(
  items: Item[],
  most: number,
  line: (item: Item) => Line,
  noun?: string,
): (Line | string | false)[] {
  return [...items.slice(0, most).map((item) => line(item)), andMore(items.length - most, noun)];
}

export function progressBar(done: number, total: number): string {
  const share = total > 0 ? Math.min(1, Math.max(0, done / total)) : 0;
  const filled = Math.floor(share * 10);
  return `${"▓".repeat(filled)}${"░".repeat(10 - filled)} ${Math.floor(share * 100)}%`;
}

/** Never cuts a character in two. */
export function clip(text: string, max: number): string {
  return wellFormed(text.length <= max ? text : `${text.slice(0, max - 1).replace(/[\ud800-\udbff]$/, "")}…`);
}

export function firstLine(text: string, max = 200): string {
  return clip(text.trimStart().split("\n", 1)[0] ?? "", max);
}

/** A NUL or half a surrogate pair can be stored inside JSON, but not as text. */
export function isUnstorableText(value: unknown): boolean {
  return typeof value === "string" && /[\0\p{Surrogate}]/u.test(value);
}

/** Text that was cut may end in half a surrogate pair, and a JSON value may hold a NUL. Postgres refuses both. */
export function wellFormed(text: string): string {
  return Buffer.from(text).toString().replaceAll("\0", "\uFFFD");
}

/** "0.4 s", "35 min", "1 h 40 min", "2 d 3 h". */
export function durationText(milliseconds: number): string {
  const length = Math.abs(milliseconds);
  if (length < 9.95 * SECOND) return `${Math.round(length / 100) / 10} s`;
  if (length < 89.5 * SECOND) return `${Math.round(length / SECOND)} s`;
  const minutes = Math.round(length / MINUTE);
  if (minutes < 60) return `${minutes} min`;
  if (minutes * MINUTE < 2 * DAY) return twoUnits(minutes, 60, "h", "min");
  return twoUnits(Math.round(length / HOUR), 24, "d", "h");
}

function twoUnits(count: number, perLarge: number, large: string, small: string): string {
  const rest = count % perLarge;
  return `${Math.floor(count / perLarge)} ${large}${rest > 0 ? ` ${rest} ${small}` : ""}`;
}
