import { SECOND } from "../../model/clock.ts";
import { OPEN_RUN_STATES } from "../../model/run.ts";
import { outboxBacklog } from "../../platform/tables/outbox/messages.ts";
import type { Services } from "../../services.ts";
import { type Gauge, gaugeSeries, type Series, tagList, type Tags } from "./metric.ts";
import { nextPlanningDue } from "../../scheduler/tables/timetables.ts";
import { workersSeenLastMinute, queueDepths } from "../../scheduler/tables/workers.ts";
import { EVERYTHING } from "../../model/report-scope.ts";
import { errorsIn } from "../../definitions/project.ts";
import { countOpenRuns } from "../../scheduler/tables/runs/reported.ts";
import { poolUsage } from "../../scheduler/tables/limits.ts";
import { lastSuccesses } from "../tables/tallies/read.ts";
import { openIncidentsIn } from "../../alerts/tables/incidents/reported.ts";

type Reading<Name = Gauge> = [name: Name, value: number, tags?: Tags];
export type GaugeSource<Name = string> = (services: Services, now: Date) => Promise<Reading<Name>[]>;

export function secondsSince(time: Date | null | undefined, now: Date): number {
  return time ? Math.max(0, (now.getTime() - time.getTime()) / SECOND) : 0;
}

/** Zeros are sent too, so that a monitor recovers and no data means that Signalbox is down. */
async function ownGauges({ db, project }: Services, now: Date): Promise<Reading[]> {
  const openRuns = new Map((await countOpenRuns(db)).map(({ state, count }) => [state, count]));
  const backlog = await outboxBacklog(db);
  const readings: Reading[] = [
    ["scheduler.heartbeat", 1],
    ["scheduler.lag", secondsSince(await nextPlanningDue(db), now)],
    ["workers.alive", (await workersSeenLastMinute(db)).length],
    ["incidents.open", (await openIncidentsIn(db, EVERYTHING)).length],
    ["definitions.problems", errorsIn(project.problems).length],
    ["outbox.backlog", backlog.reduce((sum, { pending }) => sum + pending, 0)],
    ["outbox.oldest_age", Math.max(0, ...backlog.map(({ oldest }) => secondsSince(oldest, now)))],
  ];
  for (const state of OPEN_RUN_STATES) readings.push(["runs.open", openRuns.get(state) ?? 0, { state }]);
  for (const { queue, depth, age } of await queueDepths(db))
    readings.push(["queue.depth", depth, { queue }], ["queue.oldest_age", age, { queue }]);
  for (const { pool, ...row } of await poolUsage(db))
    for (const name of ["capacity", "used", "waiting"] as const)
      readings.push([`pool.${name}`, row[name], { pool }]);
  for (const { since, ...tags } of await lastSuccesses(db))
    readings.push(["pipeline.since_success", secondsSince(since, now), tags]);
  return readings;
}

/** How things stand, read from the database, so every replica would give the same answer. */
export async function readGauges(services: Services, now: Date): Promise<Series[]> {
  const readings: Reading<string>[] = await ownGauges(services, now);
  for (const { gauges } of services.extensions) readings.push(...(await gauges(services, now)));
  return readings.map(([name, value, tags = {}]) => gaugeSeries(name, tagList(tags), value, now));
}
