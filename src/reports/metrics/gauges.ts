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
type Source = GaugeSource<Gauge>;

export function secondsSince(time: Date | null | undefined, now: Date): number {
  return time ? Math.max(0, (now.getTime() - time.getTime()) / SECOND) : 0;
}

const health: Source = async ({ db, project }, now) => [
  ["scheduler.heartbeat", 1],
  ["scheduler.lag", secondsSince(await nextPlanningDue(db), now)],
  ["workers.alive", (await workersSeenLastMinute(db)).length],
  ["incidents.open", (await openIncidentsIn(db, EVERYTHING)).length],
  ["definitions.problems", errorsIn(project.problems).length],
];

// Zeros are sent too, here and below, so that a monitor recovers and no data means that Signalbox is down.
const openRuns: Source = async ({ db }) => {
  const counts = new Map((await countOpenRuns(db)).map(({ state, count }) => [state, count]));
  return OPEN_RUN_STATES.map((state) => ["runs.open", counts.get(state) ?? 0, { state }]);
};

const queues: Source = async ({ db }) =>
  (await queueDepths(db)).flatMap(({ queue, depth, age }): Reading[] => [
    ["queue.depth", depth, { queue }],
    ["queue.oldest_age", age, { queue }],
  ]);

const pools: Source = async ({ db }) =>
  (await poolUsage(db)).flatMap(({ pool, ...row }) =>
    (["capacity", "used", "waiting"] as const).map((name): Reading => [`pool.${name}`, row[name], { pool }]),
  );

const successes: Source = async ({ db }, now) =>
  (await lastSuccesses(db)).map(({ since, ...tags }) => [
    "pipeline.since_success",
    secondsSince(since, now),
    tags,
  ]);

const outbox: Source = async ({ db }, now) => {
  const backlog = await outboxBacklog(db);
  return [
    ["outbox.backlog", backlog.reduce((sum, { pending }) => sum + pending, 0)],
    ["outbox.oldest_age", Math.max(0, ...backlog.map(({ oldest }) => secondsSince(oldest, now)))],
  ];
};

/** How things stand, read from the database, so every replica would give the same answer. */
export async function readGauges(services: Services, now: Date): Promise<Series[]> {
  const series: Series[] = [];
  for (const source of [
    health,
    openRuns,
    queues,
    pools,
    successes,
    outbox,
    ...services.extensions.map(({ gauges }) => gauges),
  ]) {
    for (const [name, value, tags = {}] of await source(services, now)) {
      series.push(gaugeSeries(name, tagList(tags), value, now));
    }
  }
  return series;
}
