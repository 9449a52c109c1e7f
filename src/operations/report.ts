import { firstDateOf } from "../calendar/dates.ts";
import { parseDate } from "../calendar/typed-dates.ts";
import { dateIn } from "../calendar/zones.ts";
import type { Actor } from "../model/actor.ts";
import { Refusal } from "../model/errors.ts";
import { enqueue } from "../outbox/enqueue.ts";
import { csvPost, reportPosts } from "../reports/report-posts.ts";
import { type Report, reportOf, type ReportPeriod } from "../reports/report.ts";
import type { Services } from "../services.ts";
import { beginReading, type Filter } from "./report-scope.ts";

export interface ReportRequest extends Filter {
  /** As a person types it: `week`, `last month`, `March`, `2027-03`, or `week` or `month` with a date in it. */
  period?: string | undefined;
}

const PERIOD_WORD = /\b(?:(this|last|previous) )?(week|month)(?:ly)?\b(?: (?:of|to date|so far)\b)?/;

/** Undefined if the words name no week or month. Unless it says otherwise, that is the current one. */
export function periodNamed(
  typed: string,
  today: string,
): { period: ReportPeriod; date: string } | undefined {
  const text = typed.toLowerCase().replace(/\s+/g, " ");
  const [, side, named] = PERIOD_WORD.exec(text) ?? [];
  const rest = text.replace(PERIOD_WORD, "").trim();
  const period = (named ?? "week") as ReportPeriod;
  if (rest === "") return { period, date: firstDateOf(period, today, side && side !== "this" ? -1 : 0) };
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
      `"${request.period}" is not a week or month. Try week, last month, March or week 5 Mar.`,
    );
  }
  if (firstDateOf(named.period, named.date) > today) {
    throw new Refusal(
      "invalid",
      `The ${named.period} of ${named.date} has not begun, so there is nothing to report.`,
    );
  }
  return reportOf(services, catalog, { scope, zone, ...named });
}

export interface Delivery {
  /** The same request delivers once. */
  requestId: string;
  to: string;
  fallbackTo?: string;
  onlyCsv?: boolean;
}

/** Posts a report that `report` has given. */
export async function sendReport(services: Services, found: Report, delivery: Delivery): Promise<void> {
  const { requestId, to, fallbackTo, onlyCsv } = delivery;
  const key = `report:${requestId}`;
  const posts = onlyCsv ? [csvPost(key, to, found)] : reportPosts(key, to, found, fallbackTo);
  await services.db.transaction((tx) => enqueue(services, tx, posts));
}
