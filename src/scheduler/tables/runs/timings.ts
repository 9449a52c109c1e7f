// Tables: runs.
import type { Sql } from "../../../platform/storage/database.ts";

export const HISTORY_RUNS = 20;
/** How far back to look for them, so that a pipeline that always fails costs no more than another. */
const SEARCHED_RUNS = 200;

export interface RunSeries {
  pipeline: string;
  partition: string;
  /** Also time each task. */
  byTask?: boolean;
}

/** What the latest successes took, in milliseconds. */
export interface Timing {
  /** From start to finish, shortest first. */
  work: number[];
  /** From being ready to starting, shortest first. */
  waits: number[];
}

export interface DurationHistory extends Pick<Timing, "work"> {
  /** From slot to finish, shortest first. */
  lags: number[];
  tasks: Map<string, Timing>;
}

const sorted = (length: string): string =>
  `coalesce(array_agg((extract(epoch from ${length}) * 1000)::float8 order by ${length})
     filter (where ${length} is not null), '{}')`;

// A later generation may have rerun only a part, and a run marked as succeeded never finished its work.
const timingsOf = (candidates: string): string => `
  select timing.*, (
      select coalesce(json_object_agg(name, json_build_object('work', work, 'waits', waits)), '{}') from (
        select name, ${sorted("finished_at - started_at")} as work, ${sorted("started_at - ready_at")} as waits
        from tasks where wanted.by_task and run_id = any (timing.ids) and state = 'succeeded'
          and name not like '%]' group by name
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

export const OF_PARTITION = timingsOf(`select * from runs
  where pipeline = wanted.pipeline and partition = wanted.partition and slot is not null order by slot desc`);
// With `=`, Postgres may read the primary key backwards, through every other pipeline's runs.
export const OF_PIPELINE = timingsOf(`select * from runs
  where pipeline between wanted.pipeline and wanted.pipeline and finished_at is not null order by pipeline desc, id desc`);

/** A history for each series, in order: that of its own partition, or of its whole pipeline. */
export async function readHistories(
  sql: Sql,
  of: "partition" | "pipeline",
  wanted: RunSeries[],
): Promise<DurationHistory[]> {
  if (wanted.length === 0) return [];
  type Row = Omit<DurationHistory, "tasks"> & { tasks: Record<string, Timing> };
  const values = (["pipeline", "partition", "byTask"] as const).map((key) =>
    wanted.map((one) => one[key] ?? false),
  );
  const rows = await (of === "partition"
    ? sql.query<Row>(OF_PARTITION, values)
    : sql.query<Row>(OF_PIPELINE, values));
  return rows.map(({ work, lags, tasks }) => ({ work, lags, tasks: new Map(Object.entries(tasks)) }));
}
