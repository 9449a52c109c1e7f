import type { Period, Rule, Slot } from "../model/slot.ts";
import { firstDateOf, type LongCadence } from "./dates.ts";
import { firingsOf } from "./rule.ts";
import { dateIn, startOfDate } from "./zones.ts";

/** The day, week or month that lies `steps` from the one holding `date`. */
export function periodOf(cadence: LongCadence, date: string, zone: string, steps = 0): Period {
  const first = firstDateOf(cadence, date, steps);
  return {
    date: first,
    start: startOfDate(first, zone),
    end: startOfDate(firstDateOf(cadence, first, 1), zone),
  };
}

const KEYS: Record<LongCadence, (date: string) => string> = {
  day: (date) => `D${date}`,
  week: (date) => `W${date}`,
  month: (date) => `M${date.slice(0, 7)}`,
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
  return { at, key: KEYS[cadence](period.date), date, zone, cadence, period };
}
