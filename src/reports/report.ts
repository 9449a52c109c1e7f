import type { Sql } from "../platform/storage/database.ts";
import type { ReportScope } from "../model/report-scope.ts";
import { countsOnDates, type FlakyTask, flakyTasks } from "./tables/tallies/read.ts";
import { deadlinesOnDates } from "../alerts/tables/deadlines/reported.ts";
import { addDays, dayNumber, firstDateOf } from "../model/calendar/dates.ts";
import { dateIn, startOfDate } from "../model/calendar/zones.ts";
import type { Catalog } from "../model/catalog.ts";
import { groupedBy } from "../model/group-by.ts";
import type { IncidentCause } from "../model/incident.ts";
import type { Services } from "../services.ts";
import { type Recovery, recoveryOf } from "./incidents.ts";
import type { DateRange } from "../model/calendar/typed-dates.ts";
import { incidentsOpened, type PastIncident } from "../alerts/tables/incidents/reported.ts";
import { total } from "./counts.ts";

export type ReportPeriod = "week" | "month";

/** The week or month that holds `date`, or the days from `date` to `to`. */
export type ReportSpan =
  | { period: ReportPeriod; date: string }
  | { period: "days"; date: string; to: string };

/** Where the span begins, or the one that is `shift` such spans later. */
export function startOfSpan(span: ReportSpan, shift = 0): string {
  if (span.period !== "days") return firstDateOf(span.period, span.date, shift);
  return addDays(span.date, shift * (dayNumber(span.to) - dayNumber(span.date) + 1));
}

const FIGURES = [
  "runs",
  "succeeded",
  "failed",
  "cancelled",
  "skipped",
  "unfinished",
  "recovered",
  "failures",
  "timed",
  "seconds",
  "met",
  "missed",
] as const;

/** `failures` are the runs that failed at some point: `failed`, and `recovered` by a rerun or a person since. */
export type Outcomes = Record<(typeof FIGURES)[number], number>;

export interface Summary extends Outcomes, Recovery {
  /** Inclusive. */
  from: string;
  to: string;
  incidents: number;
}

export interface PipelineRow extends Outcomes, Recovery {
  pipeline: string;
  team: string | null;
  incidents: number;
  /** The commonest first. */
  causes: IncidentCause[];
  notes: string[];
  failuresBefore: number;
  missedBefore: number;
}

export interface CauseRow extends Recovery {
  cause: IncidentCause;
  incidents: number;
  failedRuns: number;
  missedDeadlines: number;
}

export interface Report {
  period: ReportSpan["period"];
  scope: string | null;
  /** The period is not over, so `before` covers only as many days of the one before. */
  soFar: boolean;
  totals: Summary;
  before: Summary;
  days: ({ date: string } & Outcomes)[];
  /** Most failures and misses first. */
  pipelines: PipelineRow[];
  causes: CauseRow[];
  flakiest: FlakyTask[];
  /** The incidents that lasted longest, or still do. */
  longest: PastIncident[];
}

type ReportSelection = ReportSpan & { scope: ReportScope; zone: string };

const MOST_LONGEST = 3;

function eachDate({ from, to }: DateRange): string[] {
  return Array.from({ length: dayNumber(to) - dayNumber(from) + 1 }, (_, index) => addDays(from, index));
}

function causesOf(incidents: PastIncident[]): CauseRow[] {
  return [...groupedBy(incidents, ({ cause }) => cause).values()]
    .map((group) => ({
      cause: group[0]!.cause,
      incidents: group.length,
      failedRuns: total(group, "failedRuns"),
      missedDeadlines: total(group, "missedDeadlines"),
      ...recoveryOf(group),
    }))
    .sort((a, b) => b.incidents - a.incidents || b.failedRuns - a.failedRuns);
}

export async function reportOf(
  { db, clock }: Services,
  catalog: Catalog,
  request: ReportSelection,
): Promise<Report> {
  const { scope, zone, period } = request;
  const now = clock.now();
  const today = dateIn(now, zone);
  const from = startOfSpan(request);
  const last = addDays(startOfSpan(request, 1), -1);
  const soFar = today <= last;
  const dates = { from, to: soFar ? today : last };
  const earlierFrom = startOfSpan(request, -1);
  const asManyDays = addDays(earlierFrom, dayNumber(dates.to) - dayNumber(from));
  const earlierDates = { from: earlierFrom, to: soFar && asManyDays < from ? asManyDays : addDays(from, -1) };
  const incidentsOn = (days: DateRange): Promise<PastIncident[]> =>
    incidentsOpened(db, scope, startOfDate(days.from, zone), startOfDate(addDays(days.to, 1), zone));

  const [current, earlier, incidents, earlierIncidents, flakiest] = await Promise.all([
    outcomesBy(db, scope, eachDate(dates)),
    outcomesBy(db, scope, eachDate(earlierDates)),
    incidentsOn(dates),
    incidentsOn(earlierDates),
    flakyTasks(db, scope, eachDate(dates)),
  ]);
  const incidentsOf = groupedBy(incidents, ({ pipeline }) => pipeline);
  const pipelines = [...current.pipelines].map(([pipeline, outcomes]): PipelineRow => {
    const own = incidentsOf.get(pipeline) ?? [];
    return {
      pipeline,
      team: catalog.pipelines.get(pipeline)?.team ?? null,
      ...outcomes,
      ...recoveryOf(own),
      incidents: own.length,
      causes: causesOf(own).map(({ cause }) => cause),
      notes: own.flatMap(({ note }) => note ?? []),
      failuresBefore: earlier.pipelines.get(pipeline)?.failures ?? 0,
      missedBefore: earlier.pipelines.get(pipeline)?.missed ?? 0,
    };
  });
  const summaryOf = (days: DateRange, { dates: byDate }: typeof current, all: PastIncident[]): Summary => {
    return { ...days, ...sumOfOutcomes(byDate.values()), ...recoveryOf(all), incidents: all.length };
  };
  const lengthOf = ({ openedAt, resolvedAt }: PastIncident): number => +(resolvedAt ?? now) - +openedAt;
  return {
    period,
    scope: scope.label,
    soFar,
    totals: summaryOf(dates, current, incidents),
    before: summaryOf(earlierDates, earlier, earlierIncidents),
    days: eachDate(dates).map((date) => ({ date, ...(current.dates.get(date) ?? sumOfOutcomes([])) })),
    pipelines: pipelines.sort(
      (a, b) => b.failures + b.missed - a.failures - a.missed || (a.pipeline < b.pipeline ? -1 : 1),
    ),
    causes: causesOf(incidents),
    flakiest,
    longest: incidents.toSorted((a, b) => lengthOf(b) - lengthOf(a)).slice(0, MOST_LONGEST),
  };
}

function sumOfOutcomes(parts: Iterable<Partial<Outcomes> | undefined>): Outcomes {
  const sum = {} as Outcomes;
  for (const name of FIGURES) sum[name] = 0;
  for (const part of parts) for (const name of FIGURES) sum[name] += part?.[name] ?? 0;
  return sum;
}

/** The same runs and deadlines, summed in two ways. */
async function outcomesBy(
  sql: Sql,
  scope: ReportScope,
  dates: string[],
): Promise<Record<"pipelines" | "dates", Map<string, Outcomes>>> {
  const found = await Promise.all([countsOnDates(sql, scope, dates), deadlinesOnDates(sql, scope, dates)]);
  const sums = { pipelines: new Map<string, Outcomes>(), dates: new Map<string, Outcomes>() };
  for (const row of found.flat()) {
    const [byKey, key] = row.pipeline === null ? [sums.dates, row.date!] : [sums.pipelines, row.pipeline];
    byKey.set(key, sumOfOutcomes([byKey.get(key), row]));
  }
  return sums;
}
