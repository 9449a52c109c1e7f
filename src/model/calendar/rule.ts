import { DAY } from "../clock.ts";
import { type Cadence, MONTHS_IN, type Rule } from "../slot.ts";
import { type Cron, LONGEST_GAP_DAYS, normalCron, parseCron } from "./cron.ts";
import { dateOfDay, dayNumber, firstDateOf, type LongCadence } from "./dates.ts";
import { fromWall, occurrences, sinceMidnight, toWall } from "./zones.ts";
import { isBusinessDay, isOpenIn, MONDAY_TO_FRIDAY, type OpenDays } from "./open-days.ts";

/** What a `Rule` holds. It has `cron`, `times` and `before`, `businessDay`, or `every` and `anchor`. */
interface RuleFields {
  zone: string;
  cadence: Cadence;
  cron?: string;
  times?: string[];
  before?: number;
  businessDay?: number;
  /** Milliseconds. Whole days count on the zone's clocks from a wall time; any other interval from an instant. */
  every?: number;
  anchor?: number;
  /** The time of day of a business day, in milliseconds. */
  at?: number;
  /** It fires only on these days. */
  calendar?: OpenDays;
  /** The zone whose clocks it follows, when its dates are in another. */
  follows?: string;
  /** It fires only for periods in which one of these has a slot. */
  parents?: ParentDays[];
}

/** The days on which a parent has slots, and how many periods back its child reads. */
type ParentDays = { rule: Rule; offset: number };

export function cronRule(cron: string, zone: string, cadence = parseCron(cron).cadence): Rule {
  return { zone, cadence, cron: normalCron(cron) };
}

/** A slot `before` milliseconds (less than a day) ahead of each `HH:MM`, every day. */
export function timesRule(times: string[], before: number, zone: string): Rule {
  const distinct = [...new Set(times)].sort();
  return { zone, cadence: distinct.length > 1 ? "intraday" : "day", times: distinct, before };
}

/** One slot on the nth open day of each period, where -1 is the last. */
export function businessDayRule(nth: number, at: string, cadence: LongCadence, zone: string): Rule {
  return { zone, cadence, businessDay: nth, at: sinceMidnight(at) };
}

/** A slot at `first`, which is a wall time, and at each interval before and after it. */
export function everyRule(every: number, first: number, zone: string): Rule {
  const cadence = every % DAY !== 0 ? "intraday" : every % (7 * DAY) === 0 ? "week" : "day";
  const origin = cadence === "intraday" ? fromWall(first, zone) : first;
  // The earliest such time, so that moving `start` by whole intervals is no schedule edit.
  return { zone, cadence, every, anchor: ((origin % every) + every) % every };
}

const PERIOD_STARTS = { hour: "0 * * * *", day: "0 0 * * *", week: "0 0 * * 1", month: "0 0 1 * *" };

/** One slot at the start of each. */
export function periodRule(period: "hour" | LongCadence, zone: string): Rule {
  const starts: Partial<Record<typeof period, string>> = PERIOD_STARTS;
  return cronRule(starts[period] ?? `0 0 1 */${MONTHS_IN[period as keyof typeof MONTHS_IN]} *`, zone);
}

/** One slot at the start of each period for which a parent has a slot of its own to be read. */
export function followingRule(cadence: LongCadence, zone: string, given: ParentDays[]): Rule {
  const parents = given.flatMap(({ rule, offset }) => {
    const { parents: above }: RuleFields = rule;
    // Flattened, or a long chain of joins would double the rule at each step.
    if (above && rule.cadence === cadence)
      return above.map((one) => ({ ...one, offset: one.offset + offset }));
    return [{ rule: daysOf(rule), offset }];
  });
  const every = periodRule(cadence, zone);
  if (parents.some(({ rule }) => !hasCalendar(rule) && firingsOf(rule).firesEach(cadence))) return every;
  const distinct = new Map(parents.map((parent) => [JSON.stringify(parent), parent]));
  return { ...every, parents: [...distinct.keys()].sort().map((key) => distinct.get(key)!) };
}

/** Only a parent's days count, so that moving its time of day is no edit of its child. */
function daysOf(rule: Rule): Rule {
  const { cron = PERIOD_STARTS.day, parents, calendar, businessDay, every }: RuleFields = rule;
  if (every) return rule;
  if (parents) return { ...rule, zone: "UTC" };
  if (businessDay) return { ...rule, zone: "UTC", at: 0 };
  return { ...cronRule(cron.replace(/^\S+ \S+/, "0 0"), "UTC", "day"), ...(calendar && { calendar }) };
}

/** Its days do not repeat, so no sample of them says what the rest are like. */
function hasCalendar({ calendar, parents = [] }: RuleFields): boolean {
  return calendar !== undefined || parents.some(({ rule }) => hasCalendar(rule));
}

type Pattern = Pick<Cron, "times" | "allHours" | "firesOn"> & {
  /** For an interval of real time, which has no fixed times of day: its instants in [from, to). */
  between?: (from: number, to: number) => number[];
};

function patternOf(rule: RuleFields, zone: string): Pattern {
  const { cron, businessDay, every, anchor = 0, at = 0, times = [], calendar = MONDAY_TO_FRIDAY } = rule;
  if (cron) return parseCron(cron);
  if (businessDay)
    return {
      times: [at],
      allHours: false,
      firesOn: isBusinessDay(businessDay, rule.cadence as LongCadence, calendar),
    };
  if (!every) return { times: times.map(sinceMidnight), allHours: false, firesOn: () => true };
  if (every % DAY === 0) {
    const firesOn = (day: number): boolean => (day - Math.floor(anchor / DAY)) % (every / DAY) === 0;
    return { times: [anchor % DAY], allHours: false, firesOn };
  }
  const stepAt = (time: number): number => Math.ceil((time - anchor) / every);
  const stepOn = (day: number): number => stepAt(fromWall(day * DAY, zone));
  return {
    times: [],
    allHours: true,
    firesOn: (day) => every < DAY / 2 || stepOn(day) < stepOn(day + 1),
    between: (from, to) =>
      Array.from(
        { length: stepAt(to) - stepAt(from) },
        (_, index) => anchor + (stepAt(from) + index) * every,
      ),
  };
}

/** The same instants, dated in another zone. */
export function datedIn(rule: Rule, zone: string): Rule {
  if (zone === rule.zone) return rule;
  return { ...rule, zone, follows: rule.follows ?? rule.zone };
}

/** The instants at which one rule fires. They are worked out a day at a time, so no answer depends on when you ask. */
export class Firings {
  readonly #pattern: Pattern;
  readonly #perDay: number;
  readonly #zone: string;
  readonly #before: number;
  readonly #days = new Map<number, number[]>();
  readonly #firesEach = new Map<LongCadence, boolean>();
  #perYear: number | undefined;

  constructor(rule: RuleFields) {
    const { zone, cadence, follows, before = 0, parents, calendar, every } = rule;
    this.#zone = follows ?? zone;
    this.#before = before;
    const own = patternOf(rule, this.#zone);
    this.#perDay = every ? Math.max(1, DAY / every) : own.times.length;
    const isOpen = calendar ? isOpenIn(calendar) : () => true;
    const hasParent = (day: number): boolean =>
      !parents ||
      parents.some(({ rule, offset }) =>
        firingsOf(rule).#firesIn(cadence as LongCadence, dateOfDay(day), offset),
      );
    this.#pattern = { ...own, firesOn: (day) => isOpen(day) && own.firesOn(day) && hasParent(day) };
  }

  /** Whether no period goes without a firing. Weekdays and leap years repeat after 28 years. */
  firesEach(cadence: LongCadence): boolean {
    if (!this.#firesEach.has(cadence)) {
      let date = "2001-01-01";
      while (date < "2029" && this.#firesIn(cadence, date, 0)) date = firstDateOf(cadence, date, 1);
      this.#firesEach.set(cadence, date >= "2029");
    }
    return this.#firesEach.get(cadence)!;
  }

  #firesIn(cadence: LongCadence, date: string, steps: number): boolean {
    const end = dayNumber(firstDateOf(cadence, date, steps + 1));
    for (let day = dayNumber(firstDateOf(cadence, date, steps)); day < end; day++)
      if (this.#pattern.firesOn(day)) return true;
    return false;
  }

  get perYear(): number {
    this.#perYear ??= Array.from({ length: 365 }, (_, day) => day).filter(this.#pattern.firesOn).length;
    return this.#perYear * this.#perDay;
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
    const { times, allHours, firesOn, between } = this.#pattern;
    const days = [utcDay - 1, utcDay, utcDay + 1, utcDay + 2].filter(firesOn);
    if (days.length === 0) return [];
    const onDays = (instant: number): boolean => days.includes(Math.floor(toWall(instant, this.#zone) / DAY));
    const instants =
      between?.(utcDay * DAY, (utcDay + 1) * DAY).filter(onDays) ??
      days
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

/** Shared between equal rules: a thousand partitions have only a few. */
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
