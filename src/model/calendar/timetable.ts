import { DAY, later } from "../clock.ts";
import { type Cadence, MONTHS_IN, type Period, type Rule, type Slot, type Timetable } from "../slot.ts";
import { firstDateOf, type LongCadence } from "./dates.ts";
import { firingsOf } from "./rule.ts";
import { dateIn, startOfDate } from "./zones.ts";

type Eras = Timetable["eras"];

/** The period that lies `steps` from the one holding `date`. */
export function periodOf(cadence: LongCadence, date: string, zone: string, steps = 0): Period {
  const first = firstDateOf(cadence, date, steps);
  return {
    date: first,
    start: startOfDate(first, zone),
    end: startOfDate(firstDateOf(cadence, first, 1), zone),
  };
}

const KEY_LETTERS: Record<LongCadence, string> = {
  day: "D",
  week: "W",
  month: "M",
  "two-month": "B",
  quarter: "Q",
  "four-month": "T",
  "half-year": "H",
  year: "Y",
};

/** The slot of one of a rule's firings. */
function slotAt(rule: Rule, instant: number): Slot {
  const { zone, cadence } = rule;
  const firings = firingsOf(rule);
  const at = new Date(instant);
  if (cadence === "intraday") {
    const date = dateIn(at, zone);
    const period = { date, start: at, end: new Date(firings.from(instant + 1)) };
    return { at, key: at.toISOString(), date, zone, cadence, period };
  }
  const date = firings.dateOf(instant);
  const period = periodOf(cadence, date, zone);
  const key = KEY_LETTERS[cadence] + (cadence in MONTHS_IN ? period.date.slice(0, 7) : period.date);
  return { at, key, date, zone, cadence, period };
}

/** A timetable that has only ever had one rule. */
export function steadyTimetable(rule: Rule, start = new Date(0)): Timetable {
  return { start, eras: [{ from: 0, rule }] };
}

/** The rule in force at that time or, if there is none, the nearest one. */
export function ruleAt({ eras }: Timetable, time: Date): Rule | undefined {
  const era =
    eras.findLast(({ from, rule }) => rule && from <= time.getTime()) ?? eras.find(({ rule }) => rule);
  return era?.rule ?? undefined;
}

/** The slots in [from, to), whatever the timetable's `start`. */
export function* slotsBetween({ eras }: Timetable, from: Date, to: Date): Iterable<Slot> {
  let slot = slotFrom(eras, from.getTime());
  while (slot && slot.at < to) {
    yield slot;
    slot = slotFrom(eras, slot.at.getTime() + 1);
  }
}

export function nextSlot({ eras }: Timetable, after: Date): Slot | undefined {
  return slotFrom(eras, after.getTime() + 1);
}

export function previousSlot({ eras }: Timetable, before: Date): Slot | undefined {
  for (let index = eras.length - 1; index >= 0; index--) {
    const slot = lastInEra(eras, index, before.getTime());
    if (slot) return slot;
  }
  return undefined;
}

/** The slot whose period holds the instant. It may be still to come, and a day that the schedule leaves out has none. */
export function slotHolding(timetable: Timetable, instant: Date): Slot | undefined {
  const ifHolding = (slot: Slot | undefined): Slot | undefined =>
    slot && slot.period.start <= instant && instant < slot.period.end ? slot : undefined;
  return ifHolding(previousSlot(timetable, later(instant, 1))) ?? ifHolding(nextSlot(timetable, instant));
}

/** The slot whose period holds the instant or, on a day that the schedule leaves out, the one before. */
export function currentSlotOf(timetable: Timetable | undefined, now: Date): Slot | undefined {
  if (!timetable?.eras.findLast(({ from }, index) => index === 0 || from <= +now)?.rule) return undefined;
  const ongoing = +now >= (ruleAt(timetable, now)?.until ?? Infinity) ? withoutGaps(timetable) : timetable;
  return slotHolding(ongoing, now) ?? previousSlot(ongoing, later(now, 1));
}

/** The slots whose own dates lie between the two, inclusive. */
export function* slotsOnDates(timetable: Timetable, fromDate: string, toDate: string): Iterable<Slot> {
  // No zone is a whole day from UTC.
  const [from, to] = [later(new Date(fromDate), -DAY), later(new Date(toDate), 2 * DAY)];
  for (const slot of slotsBetween(timetable, from, to)) {
    if (slot.date >= fromDate && slot.date <= toDate) yield slot;
  }
}

/** The day, week or month before the slot's; for an intraday slot, the time since the slot before it. */
export function previousPeriod(timetable: Timetable, slot: Slot): Period {
  if (slot.cadence !== "intraday") return periodOf(slot.cadence, slot.period.date, slot.zone, -1);
  const start = previousSlot(timetable, slot.at)?.at ?? later(slot.at, +slot.at - +slot.period.end);
  return { date: dateIn(start, slot.zone), start, end: slot.at };
}

/** The slot before this one, even where the pipeline had a gap. A schedule edit may have moved this one within its period. */
export function slotBefore(timetable: Timetable, { at, cadence, key }: Slot): Slot | undefined {
  const before = previousSlot(withoutGaps(timetable), at);
  return cadence !== "intraday" && before?.key === key
    ? previousSlot(withoutGaps(timetable), before.at)
    : before;
}

function slotFrom(eras: Eras, time: number): Slot | undefined {
  for (let index = 0; index < eras.length; index++) {
    const slot = firstInEra(eras, index, time);
    if (slot) return slot;
  }
  return undefined;
}

function endOfEra(eras: Eras, index: number): number {
  return Math.min(eras[index + 1]?.from ?? Infinity, eras[index]?.rule?.until ?? Infinity);
}

function firstInEra(eras: Eras, index: number, time: number): Slot | undefined {
  const rule = eras[index]?.rule;
  const until = endOfEra(eras, index);
  if (!rule || time >= until) return undefined;
  const { rescued, opens } = openingOf(eras, index);
  const slot = rescued.find(({ at }) => +at >= time && +at < until);
  if (slot) return slot;
  const instant = firingsOf(rule).from(Math.max(time, opens));
  return instant < until ? regularSlot(rule, instant, eras[index + 1]) : undefined;
}

function lastInEra(eras: Eras, index: number, time: number): Slot | undefined {
  const rule = eras[index]?.rule;
  if (!rule) return undefined;
  const end = Math.min(time, endOfEra(eras, index));
  const { rescued, opens } = openingOf(eras, index);
  const instant = end > opens ? firingsOf(rule).before(end) : -Infinity;
  if (Number.isFinite(instant) && instant >= opens) return regularSlot(rule, instant, eras[index + 1]);
  return rescued.findLast(({ at }) => +at < end);
}

/** An era's last intraday period runs up to the next era's first slot. */
function regularSlot(rule: Rule, instant: number, next: Eras[number] | undefined): Slot {
  const slot = slotAt(rule, instant);
  if (rule.cadence === "intraday" && next?.rule?.cadence === "intraday" && +slot.period.end >= next.from) {
    slot.period.end = new Date(firingsOf(next.rule).from(next.from));
  }
  return slot;
}

/** How an era begins, so that changing a schedule neither drops nor repeats a period. */
interface Opening {
  /** Periods whose slot is still to come under the old rule but has passed under the new. They run as the era starts. */
  rescued: Slot[];
  /** The rule's own firings count from here: an earlier one would give some period a second run. */
  opens: number;
}

const ALWAYS_OPEN: Opening = { rescued: [], opens: -Infinity };
const openings = new WeakMap<Eras[number], Opening>();

function openingOf(eras: Eras, index: number): Opening {
  const era = eras[index];
  if (index === 0 || !era?.rule) return ALWAYS_OPEN;
  let opening = openings.get(era);
  if (!opening) openings.set(era, (opening = openEra(eras, index, era.rule, era.from)));
  return opening;
}

function openEra(eras: Eras, index: number, rule: Rule, from: number): Opening {
  const { cadence, zone } = rule;
  if (cadence === "intraday") return { rescued: [], opens: from };
  let lastKey = "";
  for (let earlier = index - 1; earlier >= 0 && !lastKey; earlier--) {
    if (eras[earlier]?.rule?.cadence === cadence) lastKey = lastInEra(eras, earlier, from)?.key ?? "";
  }

  const firings = firingsOf(rule);
  const stranded: Slot[] = [];
  const pending = owedDate(eras, index - 1, from, cadence);
  // A follower's slot is at the start of its period, so it has passed when a parent gains a slot later that day.
  const today = dateIn(new Date(from), zone);
  const owed = pending && pending > today && eras[index - 1]?.rule?.parents && rule.parents ? today : pending;
  let passed = slotAt(rule, firings.before(from));
  while (owed && passed.key > lastKey && passed.period.date >= firstDateOf(cadence, owed)) {
    stranded.unshift(passed);
    passed = slotAt(rule, firings.before(+passed.at));
  }
  const rescued = stranded.map((slot, order) => {
    const at = new Date(from + order);
    return { ...slot, at, date: at < slot.period.end ? dateIn(at, zone) : slot.date };
  });

  let opens = firings.from(from + rescued.length);
  while (slotAt(rule, opens).key <= lastKey) opens = firings.from(opens + 1);
  return { rescued, opens };
}

/** The first date for which that era still owed a run at `time`. Across a change of cadence, only today counts. */
function owedDate(eras: Eras, index: number, time: number, cadence: Cadence): string | undefined {
  const pending = firstInEra(eras.slice(0, index + 1), index, time);
  if (!pending || pending.cadence === cadence) return pending?.period.date;
  const today = dateIn(new Date(time), pending.zone);
  return pending.period.date <= today ? today : undefined;
}

// A timetable has a gap for each time that its pipeline was removed, ad hoc or past its `end`, or its partition retired.

function endless(rule: Rule): Rule {
  const { until, ...rest } = rule;
  return until === undefined ? rule : rest;
}

const filled = new WeakMap<Timetable, Timetable>();

/** The timetable as it would be had each rule stayed in force until the next. The same object if it has no gap. */
export function withoutGaps(timetable: Timetable): Timetable {
  if (timetable.eras.every(({ rule }) => rule && rule.until === undefined)) return timetable;
  if (!filled.has(timetable)) {
    // Copies, because how an era opens is remembered by its identity, and depends on those before it.
    const eras = timetable.eras.flatMap(({ from, rule }) => (rule ? [{ from, rule: endless(rule) }] : []));
    filled.set(timetable, { ...timetable, eras });
  }
  return filled.get(timetable)!;
}

/** The slot that the schedule runs by itself for the same period. None before the start, or in a gap. */
export function plannedSlot(timetable: Timetable, { key, cadence, period }: Slot): Slot | undefined {
  // A period's middle stays inside it when the zone changes.
  const inside = cadence === "intraday" ? period.start : new Date((+period.start + +period.end) / 2);
  const slot = slotHolding(timetable, inside);
  return slot?.key === key && slot.at >= timetable.start ? slot : undefined;
}
