import { HOUR } from "../../model/clock.ts";
import type { Database, Sql } from "../../platform/storage/database.ts";
import type { Market } from "../market.ts";
import { FeedError } from "../mds/feed-error.ts";
import {
  type Answer,
  type FeedEndpoint,
  fetchHour,
  fetchRecentEvents,
  refusedCredentials,
} from "../mds/feed.ts";
import type { Repair } from "../mds/fields.ts";
import { type HourRecords, readHourRecords } from "../mds/hour-records.ts";
import { hourOf } from "../mds/hours.ts";
import { sentPositions } from "../mds/records.ts";
import type { FeedSession } from "../mds/session.ts";
import { RECORD_KINDS, type RecordKind } from "../mds/versions.ts";
import {
  claimHour,
  clearDeviations,
  type DueHour,
  type Gap,
  type HourRef,
  settleHour,
} from "../tables/hours.ts";
import { packRecords, tripEndsOfHoursWith, upsertRecords, withdrawOthers } from "../tables/records.ts";
import { locate, locateReply } from "../whereabouts.ts";
import { nextRead } from "./read-schedule.ts";

export interface FeedReader {
  db: Database;
  market: Market;
  session: FeedSession;
  now: () => Date;
  /** Hours under way at once. The operator's limit decides how many of them are at the server. */
  parallel: number;
}

export interface HourResult extends StoredCounts {
  due: DueHour;
  rejected: number;
  gap?: Gap;
}

/** This many hours failing in a row is an outage, not a gap. */
const OUTAGE_STREAK = 4;

export function kindsOf(market: Market): RecordKind[] {
  return RECORD_KINDS.filter((kind) => market.dialects[kind]);
}

function endpointOf({ market, session }: FeedReader, kind: RecordKind): FeedEndpoint {
  return { session, baseUrl: market.mdsUrl, kind, dialect: market.dialects[kind] ?? market.dialects.trips };
}

/** Fetches and stores each hour on its own, holding only `parallel` of them in memory. */
export async function readHours(
  reader: FeedReader,
  hours: DueHour[],
  onRead: (result: HourResult) => void,
): Promise<void> {
  const errors: unknown[] = [];
  let next = 0;
  let streak = 0;

  async function work(): Promise<void> {
    for (let due = hours[next++]; due && errors.length === 0; due = hours[next++]) {
      const askedAt = reader.now();
      const reading = await read(reader, due);
      const stored = await storeReading(reader.db, { marketId: reader.market.id, ...due }, reading, askedAt);
      const { gap } = reading;
      onRead({ due, ...stored, rejected: reading.read?.rejected ?? 0, gap });
      streak = gap?.kind === "failed" ? streak + 1 : 0;
      if (!gap || streak < OUTAGE_STREAK) continue;
      if (!due.failedBefore) throw new FeedError("busy", `The feed is down. ${gap.detail}`);
      // Only hours that failed before are left. They stay gaps, and are not worth more of the operator's time now.
      return;
    }
  }

  // Every worker has stopped before this returns, so that nothing writes after the task has ended.
  await Promise.all(
    Array.from({ length: reader.parallel }, () => work().catch((error) => errors.push(error))),
  );
  if (errors.length > 0) throw errors[0];
}

function readReply(market: Market, kind: RecordKind, raws: unknown[], hour: number): HourRecords {
  const located = locateReply(sentPositions(raws), market);
  return readHourRecords(kind, raws, hour, located && !located.unchecked ? located.centre : null);
}

async function read(reader: FeedReader, { kind, hour }: DueHour): Promise<Reading> {
  let answer: Answer;
  try {
    answer = await fetchHour(endpointOf(reader, kind), hour);
  } catch (error) {
    if (!(error instanceof FeedError) || error.needsPerson) throw error;
    return { gap: { kind: "failed", detail: error.message } };
  }
  if (answer.outcome === "forbidden") throw refusedCredentials(new URL(reader.market.mdsUrl), answer.status);
  if (answer.outcome !== "records") {
    if (answer.status === 406) throw new VersionRefused();
    const gapKind = answer.outcome === "unsupported" ? "refused" : answer.outcome;
    return { gap: { kind: gapKind, detail: `The feed answered HTTP ${answer.status}.` } };
  }
  const read = readReply(reader.market, kind, answer.records, hour);
  if (read.records.length > 0 || !read.deviations.wrong_hour) return { read };
  return { read, gap: { kind: "wrong_hour", detail: "The feed answered with records of another day." } };
}

/** The feed no longer speaks the version that was detected. */
export class VersionRefused extends FeedError {
  constructor() {
    super("reply", "The feed refuses the MDS version that it accepted before (HTTP 406).");
  }
}

/** Reads the events of the hour still running. Many feeds do not offer them; the hour is read in full once it ends. */
export async function readOpenHour(reader: FeedReader): Promise<StoredCounts | { unavailable: string }> {
  const now = reader.now();
  const hour = hourOf(now);
  if (!reader.market.dialects.events || now.getTime() === hour) return { added: 0, withdrawn: 0 };
  try {
    const answer = await fetchRecentEvents(endpointOf(reader, "events"), hour, now.getTime());
    if (answer.outcome !== "records") return { unavailable: `HTTP ${answer.status}` };
    const read = readReply(reader.market, "events", answer.records, hour);
    return await storeReading(reader.db, { marketId: reader.market.id, kind: "events", hour }, { read }, now);
  } catch (error) {
    if (error instanceof FeedError) return { unavailable: error.message };
    throw error;
  }
}

const IN_DOUBT: Repair[] = ["unchecked_coordinates", "swapped_coordinates"];

/**
 * Judges the hours whose positions were unchecked or swapped by what is known of the market now. If they are stored the
 * wrong way round they become due again, and this returns true.
 */
export async function reviewStoredPositions(sql: Sql, market: Market, now: Date): Promise<boolean> {
  const ends = await tripEndsOfHoursWith(sql, market.id, IN_DOUBT);
  const located = locate(ends, market);
  if (!located || located.unchecked) return false;
  if (located.swaps) await clearDeviations(sql, market.id, IN_DOUBT, now);
  else await clearDeviations(sql, market.id, ["unchecked_coordinates"], null);
  return located.swaps;
}

/** What one read brought. A gap may come with records, all of them rejected. */
type Reading = { gap: Gap; read?: HourRecords } | { gap?: undefined; read: HourRecords };

interface StoredCounts {
  added: number;
  /** Records that the hour held before, and that the operator no longer serves. */
  withdrawn: number;
}

/**
 * Stores an hour's records and its outcome together, so that an ingest killed at any point resumes exactly.
 * `askedAt` is when the request was made.
 */
async function storeReading(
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
    const before = await claimHour(tx, ref, askedAt);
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
    await settleHour(tx, ref, {
      ...nextRead(ref.hour, state, before.tries, askedAt),
      state,
      gap,
      digest: differs ? packed.digest : before.digest,
      added: added - withdrawn,
      changed: differs && before.wasRead,
      report: keepsRecords ? undefined : reading.read,
    });
    return { added, withdrawn };
  });
}
