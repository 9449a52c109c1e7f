import type { Offer } from "../../../platform/queue/queue.ts";
import type { ColumnsOf } from "../columns.ts";
import type { ItemDetail, Task, TaskRef, TaskDetail, TaskState } from "../../../model/task.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import { itemName } from "../../../model/runs/items.ts";
import { numberArray } from "../../../platform/storage/rows.ts";

// Tables: tasks.

/** A task without its output, progress and checkpoint, which can be large. */
const COLUMNS = `run_id, name, state, priority, queue, attempts,
  failures, key_suffix, unmet_needs, upstream, passed, warned, parked_on, holds, turn, offered_at,
  worker, due_at, timeout_at, stop, handle, waits, waiting_for, wake_on, link,
  error, ready_at, started_at, finished_at`;
COLUMNS satisfies ColumnsOf<typeof COLUMNS, Task, "tasks">;

export function refValues(refs: TaskRef[]): [number[], string[]] {
  return [refs.map((ref) => ref.runId), refs.map((ref) => ref.name)];
}

/** Without the items of maps. */
export function loadTasks(sql: Sql, runId: number): Promise<TaskDetail[]> {
  return sql.query(
    `select ${COLUMNS}, output, progress from tasks where run_id = $1 and name not like '%]'`,
    [runId],
  );
}

export interface ItemPage {
  states?: TaskState[] | undefined;
  /** The first index. */
  from?: number | undefined;
  limit: number;
}

/** A map's items, in the order of its list. */
export function loadItems(
  sql: Sql,
  map: TaskRef,
  { states, from = 0, limit }: ItemPage,
): Promise<ItemDetail[]> {
  return sql.query(
    `select ${COLUMNS}, output, progress, item from tasks
     where run_id = $1 and starts_with(name, $2 || '[') and ($3::text[] is null or state = any($3))
       and (length(name), name) >= (length($4), $4) order by length(name), name limit $5`,
    [map.runId, map.name, states ?? null, itemName(map.name, from), limit],
  );
}

export function loadNamedTasks(sql: Sql, refs: TaskRef[]): Promise<Task[]> {
  return sql.query(
    `select ${COLUMNS} from unnest($1::bigint[], $2::text[]) as ref(run_id, name) join tasks using (run_id, name)`,
    refValues(refs),
  );
}

/** Those that were not last written by the transaction at the same place in `writers`. A missing one has only its key. */
export function loadChangedTasks(sql: Sql, refs: TaskRef[], writers: number[]): Promise<Task[]> {
  const [runIds, names] = refValues(refs);
  return sql.query(
    `select ${COLUMNS} from unnest($1::bigint[], $2::text[], $3::xid[]) as known(run_id, name, writer)
     left join tasks using (run_id, name) where tasks.xmin is distinct from writer`,
    [numberArray(runIds), names, numberArray(writers)],
  );
}

export function loadTasksOfRuns(sql: Sql, runIds: number[]): Promise<Task[]> {
  return sql.query(`select ${COLUMNS} from tasks where run_id = any($1)`, [runIds]);
}

export function tasksWokenBy(sql: Sql, key: string): Promise<Task[]> {
  return sql.query(`select ${COLUMNS} from tasks where wake_on = $1`, [key]);
}

export function parkedTasks(sql: Sql, pages: [key: string, size: number][]): Promise<Task[]> {
  return sql.query(
    `select ${COLUMNS} from unnest($1::text[], $2::int[]) as page(key, size), lateral (select * from tasks
       where parked_on = page.key order by priority, ready_at, run_id,
         case when name like '%]' then length(name) else 0 end, name limit page.size) tasks`,
    [pages.map(([key]) => key), pages.map(([, size]) => size)],
  );
}

export function dueTasks(sql: Sql, now: Date): Promise<Task[]> {
  return sql.query(`select ${COLUMNS} from tasks where due_at <= $1 order by due_at limit 1000`, [now]);
}

/** Those of these tasks whose lease had run out at `at`, and has not been renewed since. */
export function lockExpiredLeases(sql: Sql, refs: TaskRef[], at: Date): Promise<Task[]> {
  return sql.query(
    `select ${COLUMNS} from unnest($1::bigint[], $2::text[]) as ref(run_id, name) join tasks using (run_id, name)
     where worker is not null and lease_until < $3 for update of tasks skip locked`,
    [...refValues(refs), at],
  );
}

export function oldestOffers(sql: Sql, queue: string, most: number): Promise<Offer[]> {
  return sql.search(
    `select run_id, name, turn, queue, priority from tasks
     where queue = $1 and offered_at < clock_timestamp() - interval '1 second' order by priority, offered_at limit $2`,
    [queue, most],
  );
}

/** How many offers each queue has left untaken for a second. A row with no queue says that a lease ends within `soon` ms. */
export function countOverdue(sql: Sql, soon: number): Promise<{ queue: string | null; count: number }[]> {
  return sql.query(
    `select queue, count(*) from tasks where offered_at < clock_timestamp() - interval '1 second' group by queue
     union all
     (select null, 1 from tasks where worker is not null and lease_until < clock_timestamp() + $1 * interval '1 ms' limit 1)`,
    [soon],
  );
}

export function tasksAwaitingEvent(sql: Sql, wakeKey: string, partition: string, at: Date): Promise<Task[]> {
  return sql.query(
    `select ${COLUMNS} from tasks where wake_on = $1 and (select ($2 = '' or partition = $2)
       and (slot is null or period_start <= $3 and $3 < period_end) from runs where id = run_id)`,
    [wakeKey, partition, at],
  );
}

/** What a forecast reads of a task. */
export type TaskStatus = Pick<
  TaskDetail,
  "name" | "state" | "readyAt" | "startedAt" | "finishedAt" | "dueAt" | "progress"
> &
  Partial<Pick<Task, "waitingFor" | "parkedOn">>;

export function taskStatuses(sql: Sql, runIds: number[]): Promise<(TaskStatus & { runId: number })[]> {
  return sql.query(
    `select run_id, name, state, ready_at, started_at, finished_at, due_at, progress, waiting_for, parked_on
     from tasks where run_id = any ($1) and name not like '%]'`,
    [runIds],
  );
}

export function firstBusyTask(sql: Sql, runId: number): Promise<{ name: string }[]> {
  return sql.query(
    "select name from tasks where run_id = $1 and state in ('running', 'retrying') and name not like '%]' order by name limit 1",
    [runId],
  );
}
