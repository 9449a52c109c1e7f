import { authorize } from "../access/permissions.ts";
import { addDays, firstDateOf } from "../calendar/dates.ts";
import { dateIn, timeIn } from "../calendar/zones.ts";
import type { Actor } from "../model/actor.ts";
import { DAY, later } from "../model/clock.ts";
import { LIMITS } from "../model/limits.ts";
import type { Run, RunState } from "../model/run.ts";
import type { Services } from "../services.ts";
import { findPartitionOf, findPipeline } from "./names.ts";

export interface RunQuery {
  pipeline: string;
  partition?: string | undefined;
  /** With `to`, a range. */
  date?: string | undefined;
  to?: string | undefined;
  /** `HH:MM` in the run's zone. */
  time?: string | undefined;
  /** The night that began on `date`, if the pipeline ran in it; or else that date. */
  night?: boolean | undefined;
}

const NIGHT = { from: "18:00", until: "08:00" };

// How far back "the one that needs attention" looks, in runs.
const RECENT = 200;
const ATTENTION: Partial<Record<RunState, number>> = {
  failed: 1,
  blocked: 2,
  running: 3,
  waiting: 4,
  queued: 5,
};

async function mostPressing(services: Services, pipeline: string, partition: string | null): Promise<Run[]> {
  const recent = await services.db.search<Run>(
    `select * from runs where pipeline = $1 and ($2::text is null or partition = $2) order by id desc limit ${RECENT}`,
    [pipeline, partition],
  );
  const timeOf = (run: Run): number => (run.slot ?? run.createdAt).getTime();
  recent.sort((a, b) => timeOf(b) - timeOf(a) || b.id - a.id);
  const latest = recent.find((run) => run.state !== "scheduled");
  // An old failure that everyone has moved on from is not what "the run" means.
  const since = latest ? timeOf(latest) - 2 * DAY : 0;
  const rank = (run: Run): number =>
    (timeOf(run) < since ? undefined : ATTENTION[run.state]) ?? (run.state === "scheduled" ? 9 : 8);
  return recent.sort((a, b) => rank(a) - rank(b)).slice(0, 1);
}

/** The runs that a person means, oldest first. With no date: the one that needs attention, or else the latest. */
export async function findRuns(services: Services, actor: Actor, query: RunQuery): Promise<Run[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  const catalog = await services.engine.catalog();
  const pipeline = findPipeline(catalog, query.pipeline);
  const partition = query.partition ? findPartitionOf(catalog, pipeline, query.partition) : null;
  const { date, time } = query;
  if (date === undefined && time === undefined) return mostPressing(services, pipeline.name, partition);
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
  if (runs.length === 0 && (cadence === "week" || cadence === "month")) {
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
