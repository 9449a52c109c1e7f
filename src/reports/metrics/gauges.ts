import { SECOND } from "../../model/clock.ts";
import { OPEN_RUN_STATES } from "../../model/run.ts";
import { outboxBacklog } from "../../platform/tables/outbox/messages.ts";
import type { Services } from "../../services.ts";
import { type Gauge, gaugeSeries, type Series, tagList, type Tags } from "./metric.ts";

type Reading<Name = Gauge> = [name: Name, value: number, tags?: Tags];
export type GaugeSource<Name = string> = (services: Services, now: Date) => Promise<Reading<Name>[]>;
type Source = GaugeSource<Gauge>;

export function secondsSince(time: Date | null | undefined, now: Date): number {
  return time ? Math.max(0, (now.getTime() - time.getTime()) / SECOND) : 0;
}

const health: Source = async ({ db, project }, now) => {
  const [row] = await db.query<{ due: Date | null; workers: number; incidents: number }>(
    `select (select min(due_at) from timetables) as due,
       (select count(*) from workers where seen_at > now() - interval '1 minute') as workers,
       (select count(*) from incidents where resolved_at is null) as incidents`,
  );
  return [
    ["scheduler.heartbeat", 1],
    ["scheduler.lag", secondsSince(row!.due, now)],
    ["workers.alive", row!.workers],
    ["incidents.open", row!.incidents],
    ["definitions.problems", project.problems.filter(({ severity }) => severity === "error").length],
  ];
};

const openRuns: Source = async ({ db }) => {
  const rows = await db.query<{ state: string; count: number }>(
    "select state, count(*) from runs where finished_at is null group by state",
  );
  return OPEN_RUN_STATES.map((state) => [
    "runs.open",
    rows.find((row) => row.state === state)?.count ?? 0,
    { state },
  ]);
};

// Zeros are sent too, here and below, so that a monitor recovers and no data means that Signalbox is down.
const queues: Source = async ({ db }) => {
  const rows = await db.query<{ queue: string; depth: number; age: number }>(
    `select queue, count(offered_at) as depth, coalesce(date_part('epoch', now() - min(offered_at)), 0) as age from (
       select queue, offered_at from tasks where offered_at is not null
       union all select unnest(queues), null from workers
       union all select 'default', null
     ) offers group by queue`,
  );
  return rows.flatMap(({ queue, depth, age }): Reading[] => [
    ["queue.depth", depth, { queue }],
    ["queue.oldest_age", age, { queue }],
  ]);
};

const pools: Source = async ({ db }) => {
  const rows = await db.query<{ pool: string; capacity: number; used: number; waiting: number }>(
    `select pool, capacity::integer, coalesce(used, 0) as used, coalesce(parked, 0) as waiting
     from catalog, jsonb_each_text(pools) as pools (pool, capacity) left join limits on key = 'pool:' || pool`,
  );
  return rows.flatMap((row) =>
    (["capacity", "used", "waiting"] as const).map((name): Reading => [
      `pool.${name}`,
      row[name],
      { pool: row.pool },
    ]),
  );
};

const lastSuccesses: Source = async ({ db }, now) => {
  // Any of the last few dates may hold the newest success: zones differ, and late runs finish out of order.
  const rows = await db.query<{ pipeline: string; team: string | null; since: Date }>(
    `select name as pipeline, team, coalesce((
       select max(last_success_at) from (
         select last_success_at from day_tallies where pipeline = name and succeeded > 0 order by date desc limit 3
       ) recent
     ), registered_at) as since from pipelines where removed_at is null`,
  );
  return rows.map(({ since, ...tags }) => ["pipeline.since_success", secondsSince(since, now), tags]);
};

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
    lastSuccesses,
    outbox,
    ...services.extensions.map(({ gauges }) => gauges),
  ]) {
    for (const [name, value, tags = {}] of await source(services, now)) {
      series.push(gaugeSeries(name, tagList(tags), value, now));
    }
  }
  return series;
}
