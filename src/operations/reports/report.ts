import { dayNumber, firstDateOf } from "../../model/calendar/dates.ts";
import { parseDate, parseDateRange } from "../../model/calendar/typed-dates.ts";
import { dateIn } from "../../model/calendar/zones.ts";
import type { Actor } from "../../model/permissions.ts";
import { Refusal } from "../../model/errors.ts";
import { enqueue } from "../../platform/outbox/enqueue.ts";
import { csvPost, reportPosts } from "../../reports/editions.ts";
import {
  type Report,
  reportOf,
  type ReportPeriod,
  type ReportSpan,
  startOfSpan,
} from "../../reports/report.ts";
import type { Services } from "../../services.ts";
import { beginReading, type Filter } from "./filter.ts";

export interface ReportRequest extends Filter {
  /** As a person types it: `week`, `last month`, `March`, `2027-03`, `last 30 days`, or `week` or `month` with a date in it. */
  period?: string | undefined;
}

const MOST_DAYS = 366;
const PERIOD_WORD = /\b(?:(this|last|previous) )?(week|month)(?:ly)?\b(?: (?:of|to date|so far)\b)?/;

/** Undefined if the words name no week, month or range of dates. Unless they say otherwise, a week or month is the current one. */
export function periodNamed(typed: string, today: string): ReportSpan | undefined {
  const text = typed.toLowerCase().replace(/\s+/g, " ");
  const [, side, named] = PERIOD_WORD.exec(text) ?? [];
  const rest = text.replace(PERIOD_WORD, "").trim();
  const period = (named ?? "week") as ReportPeriod;
  if (rest === "") return { period, date: firstDateOf(period, today, side && side !== "this" ? -1 : 0) };
  const range = named ? undefined : parseDateRange(rest, today);
  if (range && range.to > range.from) return { period: "days", date: range.from, to: range.to };
  const month = /^\d{4}-\d\d$/.test(rest) ? `${rest}-01` : /^[a-z]+( \d{4})?$/.test(rest) && `1 ${rest}`;
  const first = month && named !== "week" && parseDate(month, today);
  // A month without a year is its last occurrence.
  if (first)
    return {
      period: "month",
      date: first > today && !/\d/.test(rest) ? firstDateOf("month", first, -12) : first,
    };
  const date = parseDate(rest, today);
  return date === undefined ? undefined : { period, date };
}

export async function report(services: Services, actor: Actor, request: ReportRequest = {}): Promise<Report> {
  const { catalog, scope } = await beginReading(services, actor, request);
  const zone = services.project.settings.digest.timezone;
  const today = dateIn(services.clock.now(), zone);
  const named = periodNamed(request.period ?? "", today);
  if (!named) {
    throw new Refusal(
      "invalid",
      `"${request.period}" is not a week or month. Try week, last month, March, week 5 Mar or last 30 days.`,
    );
  }
  if (startOfSpan(named) > today) {
    throw new Refusal(
      "invalid",
      `The ${named.period === "days" ? "range from" : `${named.period} of`} ${named.date} has not begun, so there is nothing to report.`,
    );
  }
  if (named.period === "days" && dayNumber(named.to) - dayNumber(named.date) >= MOST_DAYS)
    throw new Refusal("too_large", `A report covers at most ${MOST_DAYS} days.`);
  return reportOf(services, catalog, { scope, zone, ...named });
}

export interface ReportDelivery {
  /** The same request delivers once. */
  requestId: string;
  to: string;
  fallbackTo?: string;
  onlyCsv?: boolean;
}

/** Posts a report that `report` has given. */
export async function sendReport(services: Services, found: Report, delivery: ReportDelivery): Promise<void> {
  const { requestId, to, fallbackTo, onlyCsv } = delivery;
  const key = `report:${requestId}`;
  const posts = onlyCsv
    ? [csvPost(services, key, to, found)]
    : reportPosts(services, key, to, found, fallbackTo);
  await services.db.transaction((tx) => enqueue(services, tx, posts));
}
