import { SECOND, HOUR, DAY, later } from "../model/clock.ts";
import { groupedBy } from "../model/group-by.ts";
import type { Sql } from "../platform/storage/database.ts";
import {
  type Cell,
  cellsIn,
  type Counts,
  HALF_HOUR,
  halfHourOf,
  sumOf,
  deadlineTotals,
  total,
} from "./counts.ts";
import {
  SLOWER_BY_SECONDS,
  type Slowdown,
  slowerThanUsual,
  countsByHalfHour,
  type Stretch,
} from "./tables/tallies/read.ts";
import { type ReportScope, type Span, covers, coversPipeline } from "../model/report-scope.ts";
import { addDays } from "../model/calendar/dates.ts";
import { dateIn, startOfDate } from "../model/calendar/zones.ts";
import type { Catalog } from "../model/catalog.ts";
import type { Reader } from "../model/incident.ts";
import type { Services } from "../services.ts";
import {
  deadlineResults,
  deadlinesAhead,
  type DeadlinesAhead,
  type DeadlineTotals,
  type Miss,
  missesIn,
} from "../alerts/tables/deadlines/reported.ts";
import { loadOpenIncidents, type OpenIncidents, type Recovery, recoveryOf } from "./incidents.ts";
import { expectationsIn } from "./expected.ts";
import { type StaleWork, staleWorkIn } from "./stale.ts";
import { type Pause, pauseTouches } from "../model/pause.ts";
import { type EndedIncident, incidentsEnded, openIncidentsIn } from "../alerts/tables/incidents/reported.ts";

export interface Digest {
  madeAt: Date;
  date: string;
  zone: string;
  scope: string | null;
  /** Null when it covers the runs dated `date` rather than a stretch of time. */
  since: Date | null;
  /** `expected` leaves out what is still to come. */
  totals: Counts;
  deadlines: DeadlineTotals;
  /** Most failures first. */
  failures: { pipeline: string; failed: number }[];
  misses: Miss[];
  slowdowns: Slowdown[];
  /** The incidents that ended in it, whenever they opened, and their figures. */
  ended: EndedIncident[];
  recovery: Recovery;
  stretches: Stretch[];
  /** Null in the digest of a past date. */
  present: Present | null;
}

/** How things stand now, and what the rest of the day holds. */
export interface Present {
  open: OpenIncidents;
  stale: StaleWork[];
  pauses: Pause[];
  /** Slots left before midnight. */
  toCome: number;
  ahead: DeadlinesAhead;
}

export interface DigestSpan {
  scope: ReportScope;
  zone: string;
  span: Span;
  /** The incidents that they have been notified of are listed first, in the scope or not. */
  reader?: Reader | undefined;
}

/** Slack's charts take 20 points. */
const MOST_STRETCHES = 20;
const MOST_INCIDENTS = 4;

/** The last 24 hours, and the half hour that has begun. */
export function lastDay(now: Date): Span {
  return { from: later(halfHourOf(now), -DAY), until: later(halfHourOf(now), HALF_HOUR) };
}

export async function digestOf(
  { db, clock }: Services,
  catalog: Catalog,
  request: DigestSpan,
): Promise<Digest> {
  const { scope, zone, span } = request;
  const now = clock.now();
  const date = "date" in span ? span.date : dateIn(now, zone);
  const { from, until } =
    "date" in span ? { from: startOfDate(date, zone), until: startOfDate(addDays(date, 1), zone) } : span;
  const counting = cellsIn(db, catalog, scope, span, now);
  const [cells, slowdowns, deadlines, misses, incidents, stretches, present] = await Promise.all([
    counting,
    // The usual time is kept for whole pipelines, and one partition's runs cannot be held against it.
    counting.then((all) => {
      const whole = all.filter(({ pipeline }) => coversPipeline(scope, pipeline));
      return slowdownsOf(db, whole, dateIn(from, zone));
    }),
    deadlineResults(db, scope, span).then(deadlineTotals),
    missesIn(db, scope, span),
    incidentsEnded(db, scope, from, until),
    stretchesOf(db, scope, span, from, until),
    date === dateIn(now, zone) ? presentOf(db, catalog, request, now) : null,
  ]);
  const { nextAt: _next, troubleId: _trouble, ...totals } = sumOf(cells);
  const failing = groupedBy(
    cells.filter(({ failed }) => failed > 0),
    ({ pipeline }) => pipeline,
  );
  return {
    madeAt: now,
    date,
    zone,
    scope: scope.label,
    since: "date" in span ? null : from,
    totals: { ...totals, expected: totals.expected - totals.toCome, toCome: 0 },
    deadlines,
    failures: [...failing]
      .map(([pipeline, group]) => ({ pipeline, failed: sumOf(group).failed }))
      .sort((a, b) => b.failed - a.failed || (a.pipeline < b.pipeline ? -1 : 1)),
    misses,
    slowdowns,
    ended: incidents,
    recovery: recoveryOf(incidents),
    stretches,
    present,
  };
}

function touchesScope(catalog: Catalog, scope: ReportScope, pause: Pause): boolean {
  if (scope.pipelines === null) return true;
  return [...catalog.pipelines.values()].some(({ name: pipeline, partitions: set }) => {
    const keys = pause.kind === "partition" ? [pause.target] : [...scope.keys];
    const partitions = set ? keys.filter((key) => catalog.partition(set, key)) : [];
    return ["", ...partitions].some(
      (partition) =>
        covers(scope, pipeline, partition) && pauseTouches(catalog, pause, { pipeline, partition }),
    );
  });
}

async function presentOf(
  sql: Sql,
  catalog: Catalog,
  { scope, zone, reader }: DigestSpan,
  now: Date,
): Promise<Present> {
  const theirs = reader?.needed.filter((id) => reader.incidents.get(id)?.interest !== "affected") ?? [];
  const [open, ahead] = await Promise.all([
    openIncidentsIn(sql, scope).then((all) =>
      loadOpenIncidents(sql, catalog, [...new Set([...theirs, ...all.map(({ id }) => id)])], MOST_INCIDENTS),
    ),
    deadlinesAhead(sql, scope, now),
  ]);
  const midnight = startOfDate(addDays(dateIn(now, zone), 1), zone);
  const restOfDay = { from: halfHourOf(now), until: midnight };
  const toCome = total([...expectationsIn(catalog, scope, restOfDay, now)], "ahead");
  const isOpenToday = ({ startsAt, endsAt }: Pause): boolean =>
    startsAt < midnight && (!endsAt || endsAt > now);
  const pauses = catalog.pauses.filter((pause) => isOpenToday(pause) && touchesScope(catalog, scope, pause));
  return { open, stale: await staleWorkIn(sql, catalog, scope), pauses, toCome, ahead };
}

async function stretchesOf(
  sql: Sql,
  scope: ReportScope,
  span: Span,
  start: Date,
  end: Date,
): Promise<Stretch[]> {
  const halfHours = await countsByHalfHour(sql, scope, span);
  // Runs dated one day in other zones lie outside that day in this one.
  const times = halfHours.map(({ from }) => +from);
  const [first, last] = [Math.min(+start, ...times), Math.max(+end - 1, ...times)];
  const width = Math.ceil((last + 1 - first) / MOST_STRETCHES / HOUR) * HOUR;
  const indexOf = (time: number): number => Math.floor((time - first) / width);
  const stretches = Array.from({ length: indexOf(last) + 1 }, (_, index) => {
    return { from: new Date(first + index * width), succeeded: 0, failed: 0, blocked: 0, other: 0 };
  });
  for (const halfHour of halfHours) {
    const stretch = stretches[indexOf(+halfHour.from)]!;
    for (const outcome of ["succeeded", "failed", "blocked", "other"] as const)
      stretch[outcome] += halfHour[outcome];
  }
  return stretches;
}

/** Pipelines that took much longer than the median of their last days before `date`. Most time lost first. */
async function slowdownsOf(sql: Sql, cells: Cell[], date: string): Promise<Slowdown[]> {
  const recent = [...groupedBy(cells, ({ pipeline }) => pipeline)]
    .map(([pipeline, group]) => {
      const runs = total(group, "timed");
      return { pipeline, runs, took: total(group, "seconds") / runs };
    })
    .filter(({ took }) => took > SLOWER_BY_SECONDS);
  const slower = await slowerThanUsual(sql, recent, date);
  return slower.map((row) => ({ ...row, took: row.took * SECOND, usually: row.usually * SECOND }));
}
