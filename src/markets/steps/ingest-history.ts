import { HOUR } from "../../model/clock.ts";
import { PermanentError } from "../../model/errors.ts";
import { count, plural } from "../../model/text/words.ts";
import { type DataTotals, describeDeviations } from "../ingest/data-report.ts";
import { kindsOf } from "../ingest/read-hours.ts";
import { type Market, MARKET_SET } from "../market.ts";
import { hourOf } from "../mds/hours.ts";
import {
  historyCounts,
  hoursToRead,
  loadDataReport,
  loadTotals,
  markClosures,
  markTimeBeforeService,
} from "../tables/hours.ts";
import { noteIngested } from "../tables/markets.ts";
import { firstDaysStart, startEarlySync } from "./first-days.ts";
import { marketOf, type StepContext } from "./onboarding.ts";
import { readAndLog, readerFor, refuseMisplaced } from "./reading.ts";

/** With more of its hours failing than this, a history is not worth calling ingested. */
const MOST_FAILED_SHARE = 0.1;

/** Each stored hour is the checkpoint: a retry, a rerun or a second onboarding asks only for what is missing. */
export async function ingestHistory(context: StepContext, key: string): Promise<DataTotals> {
  const { sql, checkpoint } = context;
  const market = await marketOf(context, key);
  const until = new Date(typeof checkpoint.value === "number" ? checkpoint.value : hourOf(context.now()));
  const isFirstTry = checkpoint.value === undefined && context.run.generation === 1;
  await checkpoint.save(until.getTime());
  // The sync stops when an onboarding is given up, and a rerun from here does not repeat the step that started it.
  const early = await context.partitions.get(MARKET_SET, key);
  if (market.unfinished && early?.onlyFor?.length === 0 && !early.retiredAt)
    await startEarlySync(context, market);

  const kinds = kindsOf(market);
  const hours = await hoursToRead(sql, {
    marketId: market.id,
    kinds,
    from: market.historyFrom,
    until,
    gaps: true,
    // The gaps of the first days have only just been asked for.
    againWithin: { until: isFirstTry ? firstDaysStart(market, until) : undefined },
    newestFirst: true,
  });
  const total = (until.getTime() - market.historyFrom.getTime()) / HOUR;
  const stored = await loadTotals(sql, market.id, context.now());
  let left = hours.length;
  const done = (): number => total - Math.ceil(left / kinds.length);
  if (done() > 0) context.log(`${count(done())} of ${plural(total, "hour")} are stored already.`);
  await readAndLog(context, await readerFor(context, market), hours, ({ due, added, withdrawn }) => {
    left--;
    stored[due.kind] += added - withdrawn;
    const text = `${count(done())} of ${plural(total, "hour")}, ${plural(stored.trips, "trip")}`;
    context.progress({ done: done(), total, text });
  });
  await refuseEmptyHistory(context, market, total * kinds.length);
  await refuseMisplaced(context, market);
  await markTimeBeforeService(sql, market.id);
  await markClosures(sql, market);
  await noteIngested(sql, market, until, context.now());

  const report = await loadDataReport(sql, market.id, context.now());
  const { trips, events, rejected, gapHours, deviations } = report;
  for (const line of describeDeviations(deviations)) context.log(line);
  const facts = [
    plural(trips, "trip"),
    plural(events, "event"),
    gapHours > 0 && `${plural(gapHours, "hour")} missing`,
    rejected > 0 && `${count(rejected)} rejected`,
    deviations.unchecked_coordinates && "not checked for swapped latitude and longitude",
  ];
  context.progress(facts.filter(Boolean).join(", "));
  return { trips, events, rejected, gapHours };
}

async function refuseEmptyHistory({ sql }: StepContext, market: Market, asked: number): Promise<void> {
  const { had, failed, added, rejected, cause } = await historyCounts(sql, market.id);
  if (failed > asked * MOST_FAILED_SHARE)
    throw new Error(`${count(failed)} of ${plural(asked, "request")} failed. ${cause}`);
  if (had === 0)
    throw new PermanentError(
      `The feed has trips for no hour of the history. ${cause} Check the URL, or ask for more days.`,
    );
  if (added === 0 && rejected > 0)
    throw new PermanentError(`None of the feed's ${plural(rejected, "record")} could be read as MDS.`);
}
