import { HOUR } from "../../model/clock.ts";
import type { Database, Sql } from "../../platform/storage/database.ts";
import type { HourRecords } from "../mds/hour-records.ts";
import type { RecordKind } from "../mds/versions.ts";
import { type GapKind, type HourState, nextRead } from "./read-schedule.ts";
import { packRecords, upsertRecords, withdrawOthers } from "./record-store.ts";

export interface HourRef {
  marketId: number;
  kind: RecordKind;
  hour: number;
}

export interface Gap {
  kind: GapKind;
  detail: string;
}

/** What one read brought. A gap may come with records, all of them rejected. */
export type Reading = { gap: Gap; read?: HourRecords } | { gap?: undefined; read: HourRecords };

export interface StoredCounts {
  added: number;
  /** Records that the hour held before, and that the operator no longer serves. */
  withdrawn: number;
}

interface StoredHour {
  state: HourState;
  tries: number;
  digest: string | null;
  rejected: number;
  wasRead: boolean;
}

/** Locks the hour's row, so that an onboarding and a sync that read the same hour take turns. */
const CLAIM = `
  insert into mds_hours as h (market_id, hour, kind, state, tries, added, rejected, deviations, examples, changed, read_at)
  values ($1, $2, $3, 'open', 0, 0, 0, '{}', '[]', false, $4)
  on conflict (market_id, hour, kind) do update set read_at = $4
  returning state, tries, digest, rejected, state <> 'open' as was_read`;

const SETTLE = `
  update mds_hours set state = $4, gap = $5, gap_detail = $6, tries = $7, next_read_at = $8, digest = $9,
    added = added + $10, changed = changed or $11,
    rejected = coalesce($12, rejected), deviations = coalesce($13, deviations), examples = coalesce($14, examples)
  where market_id = $1 and hour = $2 and kind = $3`;

/**
 * Stores an hour's records and its outcome together, so that an ingest killed at any point resumes exactly.
 * `askedAt` is when the request was made.
 */
export async function storeReading(
  db: Database,
  ref: HourRef,
  reading: Reading,
  askedAt: Date,
): Promise<StoredCounts> {
  const { marketId, kind } = ref;
  const hour = new Date(ref.hour);
  const packed = packRecords(kind, reading.read?.records ?? []);
  const finished = askedAt.getTime() >= ref.hour + HOUR;
  return db.transaction(async (tx) => {
    const before = (await tx.query<StoredHour>(CLAIM, [marketId, hour, kind, askedAt]))[0]!;
    // Neither a failure nor an empty list is believed over records already had: operators send both by mistake.
    const keepsRecords = before.digest !== null && packed.count === 0;
    const differs = packed.count > 0 && packed.digest !== before.digest;
    const added = differs ? await upsertRecords(tx, marketId, hour, packed) : 0;
    // A record that has turned unreadable has not been withdrawn.
    const withdraws = differs && before.digest !== null && (reading.read?.rejected ?? 0) <= before.rejected;
    const withdrawn = withdraws ? await withdrawOthers(tx, marketId, hour, packed) : 0;

    const gap = before.state === "complete" ? undefined : reading.gap;
    const stillClosed = before.state === "no_service" && gap?.kind === "not_found";
    const state = stillClosed ? "no_service" : gap ? "gap" : finished ? "complete" : "open";
    const { tries, nextReadAt } = nextRead(ref.hour, state, before.tries, askedAt);
    const report = keepsRecords ? undefined : reading.read;
    await tx.query(SETTLE, [
      marketId,
      hour,
      kind,
      state,
      gap?.kind,
      gap?.detail,
      tries,
      nextReadAt,
      differs ? packed.digest : before.digest,
      added - withdrawn,
      differs && before.wasRead,
      report?.rejected,
      JSON.stringify(report?.deviations),
      JSON.stringify(report?.examples),
    ]);
    return { added, withdrawn };
  });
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
}

/** Oldest first, and hours that have failed last, so that one broken stretch cannot hold up the rest. */
export function hoursToRead(sql: Sql, query: DueQuery): Promise<DueHour[]> {
  return sql.search<DueHour>(
    `select kind, extract(epoch from hour) * 1000 as hour, failed_before from (
       select kind, hour, false as failed_before
       from generate_series($3::timestamptz, $4::timestamptz - interval '1 hour', interval '1 hour') as hour,
         unnest($2::text[]) as kind
       except all
       select kind, hour, false from mds_hours where market_id = $1 and hour >= $3 and state <> 'open'
       union
       select kind, hour, gap is not distinct from 'failed' from mds_hours
       where market_id = $1 and kind = any($2) and hour < $4
         and (next_read_at <= $5 or hour >= $6 or (state = 'gap' and $7))
     ) as due order by failed_before, due.hour, kind desc`,
    [query.marketId, query.kinds, query.from, query.until, query.dueBy, query.everyHourFrom, query.gaps],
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
