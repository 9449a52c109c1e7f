import { addDays, dayNumber, firstDateOf } from "../model/calendar/dates.ts";

/** The week or month that holds `date`, or the days from `date` to `to`. */
export type ReportSpan =
  | { period: "week" | "month"; date: string }
  | { period: "days"; date: string; to: string };

/** Where the span begins, or the one that is `shift` such spans later. */
export function startOfSpan(span: ReportSpan, shift = 0): string {
  if (span.period !== "days") return firstDateOf(span.period, span.date, shift);
  return addDays(span.date, shift * (dayNumber(span.to) - dayNumber(span.date) + 1));
}
