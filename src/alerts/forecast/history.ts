import type { Sql } from "../../platform/storage/database.ts";
import { ENOUGH_HISTORY, type DurationHistory, type Timing } from "./durations.ts";

export const HISTORY_RUNS = 20;
/** How far back to look for them, so that a pipeline that always fails costs no more than another. */
const SEARCHED_RUNS = 200;

export interface RunSeries {
  pipeline: string;
  partition: string;
  /** Also time each task. */
  byTask?: boolean;
}

const sorted = (length: string): string =>
  `coalesce(array_agg((extract(epoch from ${length}) * 1000)::float8 order by ${length})
     filter (where ${length} is not null), '{}')`;

// A later generation may have rerun only a part, and a run marked as succeeded never finished its work.
const timingsOf = (candidates: string): string => `
  select timing.*, (
      select coalesce(json_object_agg(name, json_build_object('work', work, 'waits', waits)), '{}') from (
        select name, ${sorted("finished_at - started_at")} as work, ${sorted("started_at - ready_at")} as waits
        from tasks where wanted.by_task and run_id = any (timing.ids) and state = 'succeeded' group by name
      ) timed) as tasks
  from unnest($1::text[], $2::text[], $3::boolean[]) with ordinality wanted (pipeline, partition, by_task, place),
  lateral (
    select array_agg(id) as ids, ${sorted("finished_at - started_at")} as work,
      ${sorted("finished_at - slot")} as lags
    from (
      select * from (${candidates} limit ${SEARCHED_RUNS}) recent
      where state = 'succeeded' and generation = 1 and failed_tasks = 0 and open_tasks = 0 and started_at is not null
      limit ${HISTORY_RUNS}
    ) past
  ) timing order by place`;

const OF_PARTITION = timingsOf(`select * from runs
  where pipeline = wanted.pipeline and partition = wanted.partition and slot is not null order by slot desc`);
// With `=`, Postgres may read the primary key backwards, through every other pipeline's runs.
const OF_PIPELINE = timingsOf(`select * from runs
  where pipeline between wanted.pipeline and wanted.pipeline and finished_at is not null order by pipeline desc, id desc`);

async function readHistories(sql: Sql, statement: string, wanted: RunSeries[]): Promise<DurationHistory[]> {
  if (wanted.length === 0) return [];
  const rows = await sql.query<Omit<DurationHistory, "tasks"> & { tasks: Record<string, Timing> }>(
    statement,
    [
      wanted.map((series) => series.pipeline),
      wanted.map((series) => series.partition),
      wanted.map((series) => series.byTask ?? false),
    ],
  );
  return rows.map(({ work, lags, tasks }) => ({ work, lags, tasks: new Map(Object.entries(tasks)) }));
}

function distinct(wanted: RunSeries[], keyOf: (series: RunSeries) => string): Map<string, RunSeries> {
  const byKey = new Map<string, RunSeries>();
  for (const series of wanted) if (!byKey.get(keyOf(series))?.byTask) byKey.set(keyOf(series), series);
  return byKey;
}

/** Past timings of each pipeline and partition. A new partition, or ad hoc work, borrows the whole pipeline's. */
export async function loadHistories(
  sql: Sql,
  wanted: RunSeries[],
): Promise<(series: RunSeries) => DurationHistory> {
  const keyOf = ({ pipeline, partition }: RunSeries): string => `${pipeline}\n${partition}`;
  const all = [...distinct(wanted, keyOf).values()];
  const own = await readHistories(sql, OF_PARTITION, all);
  const enough = new Map(all.map((series, index) => [keyOf(series), own[index]!]));
  const lacking = all.filter((_, index) => own[index]!.work.length < ENOUGH_HISTORY);
  for (const series of lacking) enough.delete(keyOf(series));

  const pipelines = [...distinct(lacking, (series) => series.pipeline).values()];
  const shared = await readHistories(sql, OF_PIPELINE, pipelines);
  const borrowed = new Map(pipelines.map(({ pipeline }, index) => [pipeline, shared[index]!]));
  return (series) => enough.get(keyOf(series)) ?? borrowed.get(series.pipeline)!;
}
