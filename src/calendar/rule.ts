import { DAY } from "../model/clock.ts";
import type { Cadence, Rule } from "../model/slot.ts";
import { type Cron, LONGEST_GAP_DAYS, normalCron, parseCron } from "./cron.ts";
import { dateOfDay } from "./dates.ts";
import { fromWall, occurrences, sinceMidnight, toWall } from "./zones.ts";

/** What a `Rule` holds. It has `cron`, or `times` and `before`. */
interface RuleFields {
  zone: string;
  cadence: Cadence;
  cron?: string;
  times?: string[];
  before?: number;
  /** The zone whose clocks it follows, when its dates are in another. */
  follows?: string;
}

export function cronRule(cron: string, zone: string, cadence = parseCron(cron).cadence): Rule {
  return { zone, cadence, cron: normalCron(cron) };
}

/** A slot `before` milliseconds (less than a day) ahead of each `HH:MM`, every day. */
export function timesRule(times: string[], before: number, zone: string): Rule {
  const distinct = [...new Set(times)].sort();
  return { zone, cadence: distinct.length > 1 ? "intraday" : "day", times: distinct, before };
}

const PERIOD_STARTS = { hour: "0 * * * *", day: "0 0 * * *", week: "0 0 * * 1", month: "0 0 1 * *" };

/** One slot at the start of each. */
export function periodRule(period: keyof typeof PERIOD_STARTS, zone: string): Rule {
  return cronRule(PERIOD_STARTS[period], zone);
}

/** The same instants, dated in another zone. */
export function datedIn(rule: Rule, zone: string): Rule {
  if (zone === rule.zone) return rule;
  return { ...rule, zone, follows: rule.follows ?? rule.zone };
}

/** The instants at which one rule fires. They are worked out a day at a time, so no answer depends on when you ask. */
export class Firings {
  readonly #pattern: Pick<Cron, "times" | "allHours" | "firesOn">;
  readonly #zone: string;
  readonly #before: number;
  readonly #days = new Map<number, number[]>();
  #perYear: number | undefined;

  constructor({ zone, follows, cron, times = [], before = 0 }: RuleFields) {
    this.#zone = follows ?? zone;
    this.#before = before;
    this.#pattern = cron
      ? parseCron(cron)
      : { times: times.map(sinceMidnight), allHours: false, firesOn: () => true };
  }

  get perYear(): number {
    this.#perYear ??= Array.from({ length: 365 }, (_, day) => day).filter(this.#pattern.firesOn).length;
    return this.#perYear * this.#pattern.times.length;
  }

  /** The first at or after `time`. */
  from(time: number): number {
    const first = Math.floor(time / DAY);
    for (let day = first; day < first + LONGEST_GAP_DAYS; day++) {
      const found = this.#within(day).find((instant) => instant >= time);
      if (found !== undefined) return found;
    }
    return Infinity;
  }

  /** The last before `time`. */
  before(time: number): number {
    const first = Math.floor(time / DAY);
    for (let day = first; day > first - LONGEST_GAP_DAYS; day--) {
      const found = this.#within(day).findLast((instant) => instant < time);
      if (found !== undefined) return found;
    }
    return -Infinity;
  }

  /** The date that a once-a-day firing stands for, even when a clock change pushed it across midnight. */
  dateOf(instant: number): string {
    const time = this.#pattern.times[0] ?? 0;
    const day = Math.round((toWall(instant + this.#before, this.#zone) - time) / DAY);
    return dateOfDay(day + Math.floor((time - this.#before) / DAY));
  }

  /** Those in one UTC day, rising. */
  #within(utcDay: number): number[] {
    const known = this.#days.get(utcDay);
    if (known) return known;
    const { times, allHours, firesOn } = this.#pattern;
    const days = [utcDay - 1, utcDay, utcDay + 1, utcDay + 2].filter(firesOn);
    if (days.length === 0) return [];
    const instants = days
      .flatMap((day) => times.map((time) => day * DAY + time))
      .flatMap((wall) =>
        allHours ? occurrences(wall, this.#zone) : fromWall(wall, this.#zone) - this.#before,
      )
      .filter((instant) => Math.floor(instant / DAY) === utcDay);
    const sorted = [...new Set(instants)].sort((a, b) => a - b);
    if (this.#days.size >= 40) this.#days.clear();
    this.#days.set(utcDay, sorted);
    return sorted;
  }
}

const byObject = new WeakMap<Rule, Firings>();
const byContent = new Map<string, Firings>();

/** Shared between equal rules: a thousand markets have only a few. */
export function firingsOf(rule: Rule): Firings {
  let firings = byObject.get(rule);
  if (firings) return firings;
  const key = JSON.stringify(rule);
  firings = byContent.get(key) ?? new Firings(rule);
  if (byContent.size >= 10_000) byContent.clear();
  byContent.set(key, firings);
  byObject.set(rule, firings);
  return firings;
}
