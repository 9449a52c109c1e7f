import { authorize } from "../../model/permissions.ts";
import { addDays, firstDateOf } from "../../model/calendar/dates.ts";
import { dateIn, timeIn } from "../../model/calendar/zones.ts";
import { keysFor } from "../../model/catalog.ts";
import type { Actor } from "../../model/actor.ts";
import { DAY, later } from "../../model/clock.ts";
import { groupedBy } from "../../model/group-by.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Run, RunState } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { findPartitionOf, findPipeline } from "../../model/grammar/names.ts";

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

// How far back "the one that needs attention" looks among ad hoc runs.
const RECENT_AD_HOC = 200;
const ATTENTION: Partial<Record<RunState, number>> = {
  failed: 1,
  blocked: 2,
  running: 3,
  waiting: 4,
  queued: 5,
};

// By slot and not by id, which a backfill of old dates would fill. An old failure that everyone has moved on from is
// not what "the run" means, so each partition gives its latest run, and those of the two days before that are unwell.
const RECENT_RUNS = `
  with latest as (
    select latest.* from unnest($2::text[]) as key, lateral (
      select * from runs where pipeline = $1 and partition = key and slot is not null and state <> 'scheduled'
        and (slot <= $3 or started_at is not null or finished_at is null)
      order by slot desc limit 1) latest)
  select * from latest
  union all
  select unwell.* from latest, lateral (
    select * from runs where pipeline = $1 and partition = latest.partition and state = any($4)
      and slot >= latest.slot - interval '2 days' and slot < latest.slot offset 0) unwell
  union all
  (select * from runs where pipeline = $1 and partition = any($2) and (slot is null or state = 'scheduled')
     and id >= coalesce((select id from runs where pipeline = $1 order by id desc offset $5 limit 1), 0)
   order by id desc limit ${RECENT_AD_HOC} + cardinality($2))`;

/** Most pressing first. */
async function recentRuns(services: Services, pipeline: string, keys: string[]): Promise<Run[]> {
  const recent = await services.db.search<Run>(RECENT_RUNS, [
    pipeline,
    keys,
    services.clock.now(),
    Object.keys(ATTENTION),
    LIMITS.runsInRerun,
  ]);
  const timeOf = (run: Run): number => (run.slot ?? run.createdAt).getTime();
  recent.sort((a, b) => timeOf(b) - timeOf(a) || b.id - a.id);
  const latest = recent.find((run) => run.state !== "scheduled");
  const since = latest ? timeOf(latest) - 2 * DAY : 0;
  const rank = (run: Run): number => ATTENTION[run.state] ?? (run.state === "scheduled" ? 9 : 8);
  return recent.filter((run) => timeOf(run) >= since).sort((a, b) => rank(a) - rank(b));
}

async function mostPressing(
  services: Services,
  pipeline: string,
  keys: string[],
  allFailed = false,
): Promise<Run[]> {
  const recent = await recentRuns(services, pipeline, keys);
  if (!allFailed || recent[0]?.state !== "failed") return recent.slice(0, 1);
  const failed = recent.filter((run) => run.state === "failed");
  return [...groupedBy(failed, (run) => run.partition).values()].map(([newest]) => newest!).reverse();
}

/** The runs that a person means, oldest first. With no date: the one that needs attention, or else the latest. */
export async function findRuns(services: Services, actor: Actor, query: RunQuery): Promise<Run[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  const catalog = await services.engine.catalog();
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
    services.db.search<Run>(
      `select * from runs where pipeline = $1 and ($2::text is null or partition = $2) and date between $3 and $4
       order by coalesce(slot, created_at), partition, id limit ${LIMITS.runsInRerun + 1}`,
      [pipeline.name, partition, first, last],
    );
  const fellInNight = (run: Run): boolean => {
    const at = timeIn(run.slot ?? run.createdAt, run.zone);
    return run.state !== "scheduled" && (run.date === from ? at >= NIGHT.from : at < NIGHT.until);
  };
  const overnight = query.night ? (await find(from, addDays(from, 1))).filter(fellInNight) : [];
  let runs = overnight.length > 0 ? overnight : await find(from, to);
  const cadence = catalog.timetableOf(pipeline.name, partition ?? "")?.eras.at(-1)?.rule?.cadence;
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
