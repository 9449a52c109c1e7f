import { alertedFailures } from "../../alerts/tables/incidents/members.ts";
import { addDays, firstDateOf } from "../../model/calendar/dates.ts";
import { dateIn, timeIn } from "../../model/calendar/zones.ts";
import { keysFor, latestRuleOf } from "../../model/catalog.ts";
import type { Actor } from "../../model/permissions.ts";
import { DAY, later } from "../../model/clock.ts";
import { groupedBy } from "../../model/group-by.ts";
import type { Run, RunState } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { findPartitionOf, findPipeline } from "../../model/grammar/names.ts";
import {
  recentRuns,
  runsOnDates,
  newestRuns,
  nextScheduledRun,
} from "../../scheduler/tables/runs/lookups.ts";
import { getCatalog } from "../pipelines/catalog.ts";
import type { Pipeline } from "../../model/pipeline.ts";

export interface RunQuery {
  pipeline: string;
  partition?: string | undefined;
  /** With `to`, a range. */
  date?: string | undefined;
  to?: string | undefined;
  /** `HH:MM` in the run's zone. */
  time?: string | undefined;
  /** With no date: the newest failed run of every partition that has one, rather than just one of them. */
  allFailed?: boolean | undefined;
  /** The night that began on `date`, if the pipeline ran in it; or else that date. */
  night?: boolean | undefined;
}

const NIGHT = { from: "18:00", until: "08:00" };

const ATTENTION: Partial<Record<RunState, number>> = {
  failed: 1,
  blocked: 2,
  running: 3,
  waiting: 4,
  queued: 5,
};

async function mostPressing(
  { db, clock }: Services,
  pipeline: string,
  keys: string[],
  allFailed = false,
): Promise<Run[]> {
  const found = await recentRuns(db, pipeline, keys, clock.now(), Object.keys(ATTENTION));
  const timeOf = (run: Run): number => (run.slot ?? run.createdAt).getTime();
  const newestFirst = (a: Run, b: Run): number => timeOf(b) - timeOf(a) || b.id - a.id;
  found.sort(newestFirst);
  const latest = found.find((run) => run.state !== "scheduled");
  const since = latest ? timeOf(latest) - 2 * DAY : 0;
  const rank = (run: Run): number => ATTENTION[run.state] ?? (run.state === "scheduled" ? 9 : 8);
  // An old slot fails today in a backfill or a rerun, and is then what people have just been told about.
  const alerted = await alertedFailures(db, pipeline, keys, later(clock.now(), -2 * DAY));
  const recent = [...found.filter((run) => timeOf(run) >= since), ...alerted].sort(
    (a, b) => rank(a) - rank(b) || newestFirst(a, b),
  );
  if (!allFailed || recent[0]?.state !== "failed") return recent.slice(0, 1);
  const failed = recent.filter((run) => run.state === "failed");
  return [...groupedBy(failed, (run) => run.partition).values()].map(([newest]) => newest!).reverse();
}

/** The runs that a person means, oldest first. With no date: the one that needs attention, or else the latest. */
export async function findRuns(services: Services, actor: Actor, query: RunQuery): Promise<Run[]> {
  const catalog = await getCatalog(services, actor);
  const pipeline = findPipeline(catalog, query.pipeline);
  const partition = query.partition ? findPartitionOf(catalog, pipeline, query.partition) : null;
  const { date, time } = query;
  if (date === undefined && time === undefined) {
    const known = catalog.partitionsOf(pipeline.partitions ?? "");
    const active = keysFor(catalog, pipeline, "");
    const keys = partition
      ? [partition]
      : ["", ...(active.length > 0 ? active : known.map(({ key }) => key))];
    return mostPressing(services, pipeline.name, [...new Set(keys)], query.allFailed);
  }
  const now = services.clock.now();
  const [from, to] = date
    ? [date, query.to ?? date]
    : [dateIn(later(now, -2 * DAY), "UTC"), dateIn(later(now, DAY), "UTC")];
  const find = (first: string, last: string): Promise<Run[]> =>
    runsOnDates(services.db, pipeline.name, partition, first, last);
  const fellInNight = (run: Run): boolean => {
    const at = timeIn(run.slot ?? run.createdAt, run.zone);
    return run.state !== "scheduled" && (run.date === from ? at >= NIGHT.from : at < NIGHT.until);
  };
  const overnight = query.night ? (await find(from, addDays(from, 1))).filter(fellInNight) : [];
  let runs = overnight.length > 0 ? overnight : await find(from, to);
  const cadence = latestRuleOf(catalog, pipeline.name, partition ?? "")?.cadence;
  if (runs.length === 0 && cadence && cadence !== "intraday" && cadence !== "day") {
    runs = await find(firstDateOf(cadence, from), addDays(firstDateOf(cadence, to, 1), -1));
  }
  // Ad hoc runs of a slotted pipeline stand for no date.
  if (runs.some((run) => run.slot)) runs = runs.filter((run) => run.slot);
  if (time === undefined) return runs;
  runs = runs.filter((run) => timeIn(run.slot ?? run.createdAt, run.zone) === time);
  if (date) return runs;
  const lastDate = runs.findLast((run) => run.state !== "scheduled")?.date;
  return runs.filter((run) => run.date === lastDate);
}

export interface HistoryRequest {
  pipeline: string;
  partition?: string | undefined;
  /** Default 20, at most 1,000. */
  limit?: number | undefined;
}

export interface History {
  pipeline: Pipeline;
  /** Newest first by slot, so that a backfill falls into place. None is still scheduled. */
  runs: Run[];
  next: Run | undefined;
  /** These three describe `runs`. */
  succeeded: number;
  failed: number;
  /** The median of the successes, in milliseconds. */
  typicalDuration: number | null;
}

export async function history(services: Services, actor: Actor, request: HistoryRequest): Promise<History> {
  const catalog = await getCatalog(services, actor);
  const pipeline = findPipeline(catalog, request.pipeline);
  const partition = request.partition ? findPartitionOf(catalog, pipeline, request.partition) : null;
  const limit = Math.min(request.limit ?? 20, 1000);
  const key = partition ?? (pipeline.partitions ? null : "");
  const runs = await newestRuns(services.db, pipeline.name, key, limit);
  const [next] = await nextScheduledRun(services.db, pipeline.name, partition);
  const successes = runs.filter((run) => run.state === "succeeded");
  const durations = successes
    .flatMap((run) => (run.startedAt ? [run.finishedAt!.getTime() - run.startedAt.getTime()] : []))
    .sort((a, b) => a - b);
  return {
    pipeline,
    runs,
    next,
    succeeded: successes.length,
    failed: runs.filter((run) => run.state === "failed").length,
    typicalDuration: durations[Math.floor(durations.length / 2)] ?? null,
  };
}
