import { DAY, HOUR, later } from "../../model/clock.ts";
import { plural } from "../../model/text/words.ts";
import { kindsOf, readOpenHour, reviewStoredPositions } from "../ingest/read-hours.ts";
import { TRAILING_WINDOW } from "../ingest/read-schedule.ts";
import { hasWholeHistory, type Market, MARKET_SET } from "../market.ts";
import { formatHour, hourOf } from "../mds/hours.ts";
import { marketsBeingOnboarded } from "../operations/read.ts";
import { changedHoursOf, clearChanged, hoursToRead, markClosures, newestTripHour } from "../tables/hours.ts";
import { clearHistoryReplaced, isBoundaryProvisional, loadMarket, noteSynced } from "../tables/markets.ts";
import { FIRST_DAYS } from "./first-days.ts";
import { redrawBoundary, type StepContext } from "./onboarding.ts";
import { readAndLog, readerFor, recheckSilentVersions } from "./reading.ts";

export interface Synced {
  /** New records. */
  trips: number;
  events: number;
  /** Records that the operator no longer serves, and that were removed. */
  withdrawn: { trips: number; events: number };
  rejected: number;
  /** Finished hours that late data changed, as MDS writes hours. */
  changedHours: string[];
}

/** A feed that has had no new hour for this long, closures aside, is gone, whatever status it answers with. */
const LONGEST_SILENCE = DAY;
const VERSION_RECHECK_EVERY = 6 * HOUR;

/** Reads every hour not read yet, however long the outage, and those that are due to be read again. */
export async function syncMarket(
  context: StepContext,
  lookbackHours: number | undefined,
): Promise<Synced | null> {
  const { sql } = context;
  const market = await loadMarket(sql, context.partition?.key ?? "");
  if (!market) {
    // Keys can also join the set through the partitions API.
    context.progress("nothing to sync: this market was not onboarded with an MDS feed");
    return null;
  }
  const isOnboarding =
    (market.unfinished || !hasWholeHistory(market)) && (await marketsBeingOnboarded(sql)).has(market.key);
  if (market.unfinished && !isOnboarding && (await stopEarlySync(context, market))) {
    context.progress("stopped until the market's onboarding is rerun");
    return null;
  }
  const now = context.now();
  const until = new Date(hourOf(now));
  // Someone who asks for a sync wants the feed's latest word, not the schedule's economy.
  const byHand = context.slot === null;
  const lookback = lookbackHours === undefined ? (byHand ? TRAILING_WINDOW : 0) : lookbackHours * HOUR;
  const ownStart = isOnboarding ? startBesideOnboarding(market, now) : undefined;
  const reader = await readerFor(context, market);
  const period = (time: Date): number => Math.floor(time.getTime() / VERSION_RECHECK_EVERY);
  if (byHand || period(until) > period(ownStart ?? market.readUntil))
    await recheckSilentVersions(context, reader);
  const misplaced = (byHand || until > market.readUntil) && (await reviewStoredPositions(sql, market, now));
  const hours = await hoursToRead(sql, {
    marketId: market.id,
    kinds: kindsOf(market),
    from: ownStart ?? market.readUntil,
    until,
    dueBy: now,
    everyHourFrom: lookback > 0 ? later(until, -lookback) : undefined,
    gaps: byHand,
    // Older gaps are the onboarding's. They may be the time before the service began, which it has yet to find out.
    againWithin: { from: ownStart && later(ownStart, -Math.max(lookback, FIRST_DAYS * DAY)) },
  });

  const synced = { trips: 0, events: 0, withdrawn: { trips: 0, events: 0 }, rejected: 0 };
  const answered = new Set<string>();
  const failures = new Map<string, string>();
  let done = 0;
  let anyNotFound = false;
  await readAndLog(context, reader, hours, ({ due, added, withdrawn, rejected, gap }) => {
    synced[due.kind] += added;
    synced.withdrawn[due.kind] += withdrawn;
    synced.rejected += rejected;
    anyNotFound ||= gap?.kind === "not_found";
    if (!gap) answered.add(due.kind);
    else if (gap.kind === "failed") failures.set(due.kind, gap.detail);
    context.progress({ done: ++done, total: hours.length });
  });
  if (anyNotFound || until > market.readUntil) await markClosures(sql, market);
  const open = await readOpenHour(reader);
  if ("added" in open) {
    synced.events += open.added;
    synced.withdrawn.events += open.withdrawn;
  } else
    context.log(
      `The running hour's events are not available (${open.unavailable}); they follow when it ends.`,
    );

  if (market.historyReplaced && !ownStart) {
    await context.markStale({ from: market.historyFrom, to: now }, "The market's history was replaced");
    await clearHistoryReplaced(sql, market);
  }
  const provisional = await isBoundaryProvisional(sql, market.id);
  if (misplaced || (ownStart && market.unfinished && provisional === undefined))
    await redrawBoundary(context, market.key);
  const changedHours = await markConsumersStale(context, market);
  for (const [kind, detail] of failures)
    if (!answered.has(kind)) throw new Error(`No ${kind} could be read. ${detail}`);
  await refuseSilence(context, market, now);
  await noteSynced(sql, market, ownStart ? market.readUntil : until, now);
  // The onboarding that would have replaced it was given up, and this sync has read what that left.
  if (provisional && !ownStart && !isOnboarding) await redrawBoundary(context, market.key);
  const { withdrawn } = synced;
  const facts = [
    plural(synced.trips, "new trip"),
    plural(synced.events, "new event"),
    withdrawn.trips > 0 && `${plural(withdrawn.trips, "trip")} withdrawn`,
    withdrawn.events > 0 && `${plural(withdrawn.events, "event")} withdrawn`,
    changedHours.length > 0 && `late data in ${plural(changedHours.length, "hour")}`,
  ];
  context.progress(facts.filter(Boolean).join(", "));
  return { ...synced, changedHours };
}

/**
 * While an onboarding reads a first or longer history, the sync carries on from its own last hour: otherwise it would ask for
 * the same old hours, and new ones would wait behind them. Whatever that onboarding leaves, a later sync reads.
 */
function startBesideOnboarding(market: Market, now: Date): Date | undefined {
  return hasWholeHistory(market) ? undefined : new Date(hourOf(market.syncedAt ?? now));
}

/** A first onboarding that failed or was cancelled must cost the operator nothing more. False if the key is open. */
async function stopEarlySync({ partitions }: StepContext, { key }: Market): Promise<boolean> {
  return (await partitions.put(MARKET_SET, key, { onlyFor: [] })).onlyFor !== null;
}

/** The flag is cleared only afterwards, so that a crash in between repeats the marking rather than losing it. */
async function markConsumersStale({ sql, markStale }: StepContext, market: Market): Promise<string[]> {
  const changed = await changedHoursOf(sql, market.id);
  for (const { hour } of changed) {
    await markStale(
      { from: hour, to: later(hour, HOUR) },
      `Late MDS data changed ${formatHour(hour.getTime())}:00 UTC`,
    );
    await clearChanged(sql, market.id, hour);
  }
  return changed.map(({ hour }) => formatHour(hour.getTime()));
}

async function refuseSilence({ sql }: StepContext, market: Market, now: Date): Promise<void> {
  const [newest] = await newestTripHour(sql, market.id);
  if (newest && now.getTime() - newest.hour.getTime() > LONGEST_SILENCE + (newest.closedSince + 1) * HOUR)
    throw new Error(
      `The feed has served no trips since ${formatHour(newest.hour.getTime())}:00 UTC. If the service has stopped, pause or retire the market.`,
    );
}
