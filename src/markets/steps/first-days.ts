import { DAY, HOUR, later } from "../../model/clock.ts";
import { count, plural } from "../../model/text/words.ts";
import { describeBoundary } from "../boundary/measure.ts";
import { MDS_SYNC } from "../city-request.ts";
import { kindsOf, readOpenHour } from "../ingest/read-hours.ts";
import { hasWholeHistory, type Market, MARKET_SET, partitionValues } from "../market.ts";
import { hourOf } from "../mds/hours.ts";
import { hoursToRead, loadTotals } from "../tables/hours.ts";
import { noteSynced } from "../tables/markets.ts";
import { marketOf, redrawBoundary, type StepContext } from "./onboarding.ts";
import { readAndLog, readerFor, refuseMisplaced } from "./reading.ts";

/** 144 requests, or 15 s at the default rate. It covers the hours that a sync reads again. */
export const FIRST_DAYS = 3;

/** Where the days that are read ahead of the rest begin. Undefined if there is no rest, or the market is in use already. */
export function firstDaysStart(market: Market, until: Date): Date | undefined {
  const from = later(until, -FIRST_DAYS * DAY);
  const isEmpty = (market.unfinished || market.historyReplaced) && !hasWholeHistory(market);
  // An hour's grace, since the clock may have passed a full hour since the market was stored.
  return isEmpty && later(market.historyFrom, HOUR) < from ? from : undefined;
}

/** Makes a new market usable before its history is whole: current data, a provisional boundary and its sync. */
export async function readFirstDays(context: StepContext, key: string): Promise<void> {
  const { sql, progress } = context;
  const market = await marketOf(context, key);
  const now = context.now();
  const until = new Date(hourOf(now));
  const from = firstDaysStart(market, until);
  if (!from) return progress(market.unfinished ? "not needed for this history" : "not needed for an update");

  const hours = await hoursToRead(sql, {
    marketId: market.id,
    kinds: kindsOf(market),
    from,
    until,
    gaps: true,
    againWithin: { from },
    newestFirst: true,
  });
  const reader = await readerFor(context, market);
  let done = 0;
  await readAndLog(context, reader, hours, () => progress({ done: ++done, total: hours.length }));
  await refuseMisplaced(context, market);
  await readOpenHour(reader);
  await noteSynced(sql, market, market.readUntil, now);
  const { boundary } = await redrawBoundary(context, key);
  if (market.unfinished) await startEarlySync(context, market);

  const { trips } = await loadTotals(sql, market.id, now);
  const drawn = boundary ? describeBoundary(boundary) : "too few for a boundary yet";
  progress(`${plural(trips, "trip")} in ${count(FIRST_DAYS)} days · ${drawn}`);
}

/** The key joins the set for `mds-sync` alone. Any other pipeline would take a part of the history for the whole. */
export async function startEarlySync({ partitions }: StepContext, market: Market): Promise<void> {
  await partitions.put(MARKET_SET, market.key, {
    timezone: market.timezone,
    values: partitionValues(market),
    active: true,
    onlyFor: [MDS_SYNC],
  });
}
