import { sessionFor, storedCredentials, checkFeed, describeDialects } from "../feed-access.ts";
import type { DueHour } from "../ingest/hour-store.ts";
import { type HourResult, type Reader, readHours, VersionRefused } from "../ingest/read-hours.ts";
import type { Market } from "../market.ts";
import { formatHour } from "../mds/hours.ts";
import type { StepContext } from "./onboarding.ts";

const MOST_HOURS_IN_MEMORY = 8;

/** The credentials are read afresh, so that a retry or the next sync picks up rotated ones. */
export async function readerFor(context: StepContext, market: Market): Promise<Reader> {
  return {
    db: context.sql,
    market,
    session: sessionFor(context, market, await storedCredentials(context, market)),
    now: context.now,
    parallel: Math.min(context.settings.mds.concurrentRequests, MOST_HOURS_IN_MEMORY),
  };
}

/** Reads the hours, logs what went wrong with each, and follows a feed that has moved to another MDS version. */
export async function readAndLog(
  context: StepContext,
  reader: Reader,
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
    market.dialects = await checkFeed(context, market, undefined, {});
    await context.sql.query("update markets set dialects = $2 where id = $1", [
      market.id,
      JSON.stringify(market.dialects),
    ]);
    context.log(`${error.message} It now speaks ${describeDialects(market.dialects)}.`);
    await readHours(
      reader,
      [...unread].filter(({ kind }) => market.dialects[kind]),
      note,
    );
  }
}
