import { DAY, later } from "../../model/clock.ts";
import { checkFeed, describeDialects, Misplaced, sessionFor, storedCredentials } from "../feed-access.ts";
import {
  type FeedReader,
  type HourResult,
  kindsOf,
  readHours,
  VersionRefused,
} from "../ingest/read-hours.ts";
import type { Market } from "../market.ts";
import { detectDialects } from "../mds/detect.ts";
import { FeedError } from "../mds/feed-error.ts";
import { formatHour } from "../mds/hours.ts";
import { type DueHour, kindsServedSince, rereadEmptyHours } from "../tables/hours.ts";
import { setDialects } from "../tables/markets.ts";
import { latestTripEnds } from "../tables/records.ts";
import { contradictions } from "../whereabouts.ts";
import type { StepContext } from "./onboarding.ts";

const MOST_HOURS_IN_MEMORY = 8;

/** The credentials are read afresh, so that a retry or the next sync picks up rotated ones. */
export async function readerFor(context: StepContext, market: Market): Promise<FeedReader> {
  return {
    db: context.sql,
    market,
    session: sessionFor(context, market, await storedCredentials(context, market)),
    now: context.now,
    parallel: Math.min(context.settings.mds.concurrentRequests, MOST_HOURS_IN_MEMORY),
  };
}

/** The hours that the feed was checked with may have had no trips. */
export async function refuseMisplaced({ sql }: StepContext, market: Market): Promise<void> {
  const problems = contradictions(await latestTripEnds(sql, market.id), market);
  if (problems) throw new Misplaced(problems);
}

/** A day without a record may be a version that the feed accepts but does not have. Only records change the version. */
export async function recheckSilentVersions(
  context: StepContext,
  { market, session }: FeedReader,
): Promise<void> {
  const { sql } = context;
  const now = context.now();
  const heard = await kindsServedSince(sql, market.id, later(now, -DAY));
  const silent = kindsOf(market).filter((kind) => !heard.some((row) => row.kind === kind));
  if (silent.length === 0) return;
  // Whatever else is wrong with the feed, reading its hours will say.
  const found = await detectDialects(session, market.mdsUrl, now, 1).catch((error: unknown) => {
    if (!(error instanceof FeedError)) throw error;
  });
  for (const kind of silent) {
    if (!found?.proven.includes(kind) || found[kind]?.accept === market.dialects[kind]?.accept) continue;
    await rereadEmptyHours(sql, market.id, kind, now);
    market.dialects = { ...market.dialects, [kind]: found[kind] };
    await setDialects(sql, market);
    context.log(
      `The feed has its ${kind} in another version. It now speaks ${describeDialects(market.dialects)}.`,
    );
  }
}

/** Reads the hours, logs what went wrong with each, and follows a feed that has moved to another MDS version. */
export async function readAndLog(
  context: StepContext,
  reader: FeedReader,
  hours: DueHour[],
  onRead: (result: HourResult) => void,
): Promise<void> {
  const unread = new Set(hours);
  const note = (result: HourResult): void => {
    const { due, gap, rejected } = result;
    unread.delete(due);
    if (gap) context.log(`${formatHour(due.hour)} ${due.kind}: ${gap.detail}`);
    if (rejected > 0) context.log(`${formatHour(due.hour)} ${due.kind}: ${rejected} rejected`);
    onRead(result);
  };
  try {
    await readHours(reader, hours, note);
  } catch (error) {
    if (!(error instanceof VersionRefused)) throw error;
    const { market } = reader;
    market.dialects = await checkFeed(context, market, undefined);
    await setDialects(context.sql, market);
    context.log(`${error.message} It now speaks ${describeDialects(market.dialects)}.`);
    await readHours(
      reader,
      [...unread].filter(({ kind }) => market.dialects[kind]),
      note,
    );
  }
}
