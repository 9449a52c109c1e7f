import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type DataReport, type DataTotals, expectedBefore, type GapRange } from "../ingest/data-report.ts";
import type { GapKind } from "../ingest/read-schedule.ts";
import type { Market } from "../market.ts";
import type { Repair } from "../mds/fields.ts";
import type { HourRecords } from "../mds/hour-records.ts";
import type { RecordKind } from "../mds/versions.ts";
import { deleteRecords } from "./records.ts";

// Table: mds_hours.

export interface HourRef {
  marketId: number;
  kind: RecordKind;
  hour: number;
}

export interface Gap {
  kind: GapKind;
  detail: string;
}

type StoredHour = Pick<Rows["mds_hours"], "state" | "tries" | "digest" | "rejected"> & { wasRead: boolean };

/** Locks the hour's row, so that an onboarding and a sync that read the same hour take turns. */
export async function claimHour(sql: Sql, { marketId, hour, kind }: HourRef, now: Date): Promise<StoredHour> {
  const rows = await sql.query<StoredHour>(
    `insert into mds_hours as h (market_id, hour, kind, state, tries, added, rejected, deviations, examples, changed, read_at)
  values ($1, $2, $3, 'open', 0, 0, 0, '{}', '[]', false, $4)
  on conflict (market_id, hour, kind) do update set read_at = $4
  returning state, tries, digest, rejected, state <> 'open' as was_read`,
    [marketId, new Date(hour), kind, now],
  );
  return rows[0]!;
}

interface HourOutcome extends Pick<
  Rows["mds_hours"],
  "state" | "tries" | "nextReadAt" | "digest" | "added" | "changed"
> {
  gap: Gap | undefined;
  /** Undefined keeps what an earlier read found wrong with the records. */
  report: HourRecords | undefined;
}

export async function settleHour(
  sql: Sql,
  { marketId, hour, kind }: HourRef,
  outcome: HourOutcome,
): Promise<void> {
  const { state, gap, tries, nextReadAt, digest, added, changed, report } = outcome;
  const found = [report?.rejected, JSON.stringify(report?.deviations), JSON.stringify(report?.examples)];
  await sql.query(
    `update mds_hours set state = $4, gap = $5, gap_detail = $6, tries = $7, next_read_at = $8, digest = $9,
    added = added + $10, changed = changed or $11,
    rejected = coalesce($12, rejected), deviations = coalesce($13, deviations), examples = coalesce($14, examples)
  where market_id = $1 and hour = $2 and kind = $3`,
    [
      marketId,
      new Date(hour),
      kind,
      state,
      gap?.kind,
      gap?.detail,
      tries,
      nextReadAt,
      digest,
      added,
      changed,
      ...found,
    ],
  );
}

export interface DueHour {
  kind: RecordKind;
  hour: number;
  /** It was asked for before, and that failed. */
  failedBefore: boolean;
}

export interface DueQuery {
  marketId: number;
  kinds: RecordKind[];
  /** Hours in [from, until) that were never asked for. */
  from: Date;
  until: Date;
  /** Also hours whose next read is due by then. */
  dueBy?: Date;
  /** Also every hour from then on. */
  everyHourFrom?: Date;
  /** Also every gap, due or not. */
  gaps: boolean;
  /** Of the hours that were asked for before, only those in this span. */
  againWithin?: { from?: Date; until?: Date };
  newestFirst?: boolean;
}

/** Oldest first by default, and hours that have failed last, so that one broken stretch cannot hold up the rest. */
export function hoursToRead(sql: Sql, query: DueQuery): Promise<DueHour[]> {
  const { marketId, kinds, from, until, dueBy, everyHourFrom, gaps, againWithin: again, newestFirst } = query;
  return sql.search<DueHour>(
    `select kind, extract(epoch from hour) * 1000 as hour, failed_before from (
       select kind, hour, false as failed_before
       from generate_series($3::timestamptz, $4::timestamptz - interval '1 hour', interval '1 hour') as hour,
         unnest($2::text[]) as kind
       except all
       select kind, hour, false from mds_hours where market_id = $1 and hour >= $3 and state <> 'open'
       union
       select kind, hour, gap is not distinct from 'failed' from mds_hours
       where market_id = $1 and kind = any($2) and hour < least($4, $9) and hour >= coalesce($8::timestamptz, '-infinity')
         and (next_read_at <= $5 or hour >= $6 or (state = 'gap' and $7))
     ) as due order by failed_before, case when $10 then due.hour end desc, due.hour, kind desc`,
    [marketId, kinds, from, until, dueBy, everyHourFrom, gaps, again?.from, again?.until, newestFirst],
  );
}

/** Hours that were read in a version that had no records are due again, in the version that has. */
export async function rereadEmptyHours(
  sql: Sql,
  marketId: number,
  kind: RecordKind,
  now: Date,
): Promise<void> {
  await sql.query(
    "update mds_hours set next_read_at = $3 where market_id = $1 and kind = $2 and digest is null and state <> 'open'",
    [marketId, kind, now],
  );
}

/** Hours before the first that the feed has are the time before the service began, and are not asked for again. */
export async function markTimeBeforeService(sql: Sql, marketId: number): Promise<void> {
  await sql.query(
    `update mds_hours set state = 'no_service', next_read_at = null
     where market_id = $1 and state = 'gap' and gap in ('not_found', 'refused')
       and hour < (select min(hour) from mds_hours where market_id = $1 and state = 'complete')`,
    [marketId],
  );
}

/**
 * MDS answers 404 for an hour without service, and so does a feed that has lost the hour. What tells a closure is that it
 * comes back: the same local hour, a day or a week away, lies in a short stretch of 404s with service on both sides.
 * These hours keep their retries, in case the feed has them after all.
 */
export async function markClosures(sql: Sql, { id, timezone }: Market): Promise<void> {
  await sql.query(
    `with gaps as (
       select kind, hour from mds_hours where market_id = $1 and state = 'gap' and gap = 'not_found'
     ), twins as (
       select gaps.*, longest, (hour at time zone $2 + days * interval '1 day') at time zone $2 as twin
       from gaps, (values (-1, 20), (1, 20), (-7, 72), (7, 72)) as period (days, longest)
     ), closed as (
       select kind, hour from twins
       where exists (select from mds_hours h where (h.market_id, h.hour, h.kind) = ($1, twin, twins.kind) and h.gap = 'not_found')
         and (select min(h.hour) filter (where h.hour > twin) - max(h.hour) filter (where h.hour < twin)
              from mds_hours h
              where h.market_id = $1 and h.kind = twins.kind and h.state = 'complete'
                and h.hour between twin - longest * interval '1 hour' and twin + longest * interval '1 hour'
             ) <= (longest + 1) * interval '1 hour'
     )
     update mds_hours set state = 'no_service' where market_id = $1 and (kind, hour) in (select * from closed)`,
    [id, timezone],
  );
}

const GAP_RANGES_LISTED = 100;

export async function loadTotals(sql: Sql, marketId: number, now: Date): Promise<DataTotals> {
  const [totals] = await sql.query<DataTotals>(
    `select coalesce(sum(added) filter (where kind = 'trips'), 0) as trips,
       coalesce(sum(added) filter (where kind = 'events'), 0) as events,
       coalesce(sum(rejected), 0) as rejected,
       count(distinct hour) filter (where state = 'gap' and hour <= $2) as gap_hours
     from mds_hours where market_id = $1`,
    [marketId, expectedBefore(now)],
  );
  return totals!;
}

export async function loadDataReport(sql: Sql, marketId: number, now: Date): Promise<DataReport> {
  const deviations = await sql.query<{ key: string; count: number }>(
    `select key, sum(value::integer) as count from mds_hours, jsonb_each(deviations)
     where market_id = $1 group by key order by count desc`,
    [marketId],
  );
  const gaps = await sql.query<GapRange>(
    `select min(hour) as "from", max(hour) + interval '1 hour' as "to", kinds, reason, min(next_read_at) as next_try_at
     from (
       select hour, gap as reason, array_agg(kind order by kind desc) as kinds, min(next_read_at) as next_read_at,
         hour - interval '1 hour' * row_number() over (partition by gap, array_agg(kind order by kind desc) order by hour) as run
       from mds_hours where market_id = $1 and state = 'gap' and hour <= $2 group by hour, gap
     ) as hours group by run, kinds, reason order by 1 desc limit ${GAP_RANGES_LISTED}`,
    [marketId, expectedBefore(now)],
  );
  return {
    ...(await loadTotals(sql, marketId, now)),
    deviations: Object.fromEntries(deviations.map(({ key, count }) => [key, count])),
    gaps,
  };
}

export interface DayOfTrips {
  date: string;
  trips: number;
  gapHours: number;
}

/** By the market's own dates, for the last 90 days that were read. */
export function loadDays(sql: Sql, { id, timezone }: Market, now: Date): Promise<DayOfTrips[]> {
  return sql.query(
    `select (hour at time zone $2)::date as date, sum(added) as trips,
       count(*) filter (where state = 'gap' and hour <= $3) as gap_hours
     from mds_hours where market_id = $1 and kind = 'trips'
       and hour >= (select date_trunc('day', max(hour), $2) - interval '89 days' from mds_hours where market_id = $1)
     group by 1 order by 1`,
    [id, timezone, expectedBefore(now)],
  );
}

export async function holdsRecords(sql: Sql, marketId: number): Promise<boolean> {
  const rows = await sql.query("select from mds_hours where market_id = $1 and added > 0 limit 1", [
    marketId,
  ]);
  return rows.length > 0;
}

export function kindsServedSince(sql: Sql, marketId: number, since: Date): Promise<{ kind: RecordKind }[]> {
  return sql.query(
    "select distinct kind from mds_hours where market_id = $1 and hour >= $2 and digest is not null",
    [marketId, since],
  );
}

type HistoryCounts = Record<"had" | "failed" | "added" | "rejected", number> & { cause: string };

export async function historyCounts(sql: Sql, marketId: number): Promise<HistoryCounts> {
  const [counts] = await sql.query<HistoryCounts>(
    `select count(*) filter (where state = 'complete' and kind = 'trips') as had,
       count(*) filter (where gap in ('failed', 'wrong_hour')) as failed,
       sum(added) as added, sum(rejected) as rejected,
       mode() within group (order by gap_detail) as cause
     from mds_hours where market_id = $1`,
    [marketId],
  );
  return counts!;
}

/** The newest hour that has its trips, and how many hours without service have followed it. */
export function newestTripHour(sql: Sql, marketId: number): Promise<{ hour: Date; closedSince: number }[]> {
  return sql.query(
    `select hour, (select count(*) from mds_hours where market_id = $1 and kind = 'trips' and state = 'no_service'
                   and hour > newest.hour) as closed_since
     from mds_hours newest where market_id = $1 and kind = 'trips' and state = 'complete' order by hour desc limit 1`,
    [marketId],
  );
}

export function changedHoursOf(sql: Sql, marketId: number): Promise<{ hour: Date }[]> {
  return sql.query("select distinct hour from mds_hours where market_id = $1 and changed order by 1", [
    marketId,
  ]);
}

export async function clearChanged(sql: Sql, marketId: number, hour: Date): Promise<void> {
  await sql.query("update mds_hours set changed = false where market_id = $1 and hour = $2", [
    marketId,
    hour,
  ]);
}

/** With `rereadAt`, the hours that had them are due again then. */
export async function clearDeviations(
  sql: Sql,
  marketId: number,
  kinds: Repair[],
  rereadAt: Date | null,
): Promise<void> {
  await sql.query(
    `update mds_hours set deviations = deviations - $2::text[], next_read_at = coalesce($3, next_read_at)
     where market_id = $1 and deviations ?| $2::text[]`,
    [marketId, kinds, rereadAt],
  );
}

/** The hours go last, so that what a crash leaves is found the next time. */
export async function dropOrphanedRecords(sql: Sql): Promise<void> {
  const orphaned = await sql.search<{ marketId: number }>(
    "select market_id from mds_hours except select id from markets",
  );
  for (const { marketId } of orphaned) {
    await deleteRecords(sql, marketId);
    await sql.search("delete from mds_hours where market_id = $1", [marketId]);
  }
}
