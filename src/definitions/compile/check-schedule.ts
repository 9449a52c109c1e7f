import { parseCron } from "../../model/calendar/cron.ts";
import { coarser, firstDateOf, type LongCadence } from "../../model/calendar/dates.ts";
import { HOLIDAY_YEARS } from "../../model/calendar/open-days.ts";
import { firingsOf } from "../../model/calendar/rule.ts";
import { parseInstant } from "../../model/calendar/typed-dates.ts";
import { DAY } from "../../model/clock.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { endOf, scheduleRule, type Timing } from "../../model/schedules/schedule-of.ts";
import type { ReportProblem } from "../source.ts";

// Fixed, so that a definition is as valid tomorrow as today. Weekdays and leap years repeat after 28 years.
const SAMPLE = { from: "2027-01-01", to: "2055-01-01" };

/** Checks that the schedule fits the pipeline's other keys, and that it will always have a next slot. */
export function checkSchedule(timing: Timing, partitioned: boolean, report: ReportProblem): void {
  const { schedule, period, start } = timing;
  if (!schedule) return;
  if ("value" in schedule) {
    if (!partitioned)
      report(["schedule"], 'It takes its times from each partition, so the pipeline needs "partitions".');
    if (period) report(["period"], "It cannot go with times that come from a partition.");
    return;
  }
  if ("every" in schedule && start === undefined)
    return report(["schedule"], '"every" is counted from "start", so add one, such as start: 2027-03-01.');
  const misfit = period && periodProblem(schedule, period);
  if (misfit) return report(["period"], misfit);
  if (!timing.openDays && !("businessDay" in schedule)) return;

  const rule = scheduleRule(timing, schedule, "UTC");
  const firings = firingsOf(rule);
  const never = firings.from(Date.parse(SAMPLE.from)) >= Date.parse(SAMPLE.to);
  if (never || firings.from(Date.UTC(HOLIDAY_YEARS.last + 1, 0)) === Infinity) {
    const cause =
      "businessDay" in schedule ? `no ${rule.cadence} has that many open days` : "its days are closed";
    return report(["schedule"], `It would ${never ? "never run" : "run out of slots"}: ${cause}.`);
  }
  const { cadence } = rule;
  if (cadence === "intraday" || cadence === "day" || "every" in schedule) return;
  const empty = firstEmptyPeriod(cadence, (time) => firings.from(time));
  if (!empty) return;
  const advice =
    "businessDay" in schedule
      ? "it has too few open days. To count from the end, use -1, -2 and so on."
      : 'its day is closed, and the slot is not moved. For the first open day, use "businessDay: 1".';
  report(["schedule"], `The ${cadence} from ${empty} would have no run: ${advice}`, "warning");
}

export function checkEnd(timing: Pick<Pipeline, "start" | "end" | "timezone">, report: ReportProblem): void {
  const { start, timezone = "UTC" } = timing;
  const end = endOf(timing, timezone);
  if (end && start !== undefined && end <= parseInstant(start, timezone)!)
    report(["end"], `It would never run: it ends before its "start", ${start}.`);
}

function firstEmptyPeriod(cadence: LongCadence, firstFrom: (time: number) => number): string | undefined {
  for (let date = firstDateOf(cadence, SAMPLE.from, 1); date < "2031"; date = firstDateOf(cadence, date, 1))
    if (firstFrom(Date.parse(date)) >= Date.parse(firstDateOf(cadence, date, 1))) return date;
  return undefined;
}

function periodProblem(
  schedule: Exclude<NonNullable<Pipeline["schedule"]>, { value: string }>,
  period: NonNullable<Pipeline["period"]>,
): string | undefined {
  if ("businessDay" in schedule) {
    const tooShort = period === "hour" || period === "day";
    return tooShort ? "Business days are counted in a week, month, quarter or year." : undefined;
  }
  if ("every" in schedule) {
    const fits = period === "day" && schedule.every % DAY === 0;
    return fits
      ? undefined
      : 'With "every" it can only be day, for an interval of whole days. Leave "period" out.';
  }
  const { cadence } = parseCron(schedule.cron);
  const fits = period === "hour" ? cadence === "intraday" : coarser(period, cadence) === cadence;
  if (fits) return undefined;
  return `The schedule "${schedule.cron}" does not fire once ${period === "hour" ? "an" : "a"} ${period}. Leave "period" out.`;
}
