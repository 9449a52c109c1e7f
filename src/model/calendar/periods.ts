import { MONTHS_IN, type Period, type Rule, type Slot } from "../slot.ts";
import { firstDateOf, type LongCadence } from "./dates.ts";
import { firingsOf } from "./rule.ts";
import { dateIn, startOfDate } from "./zones.ts";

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
export function slotAt(rule: Rule, instant: number): Slot {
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
