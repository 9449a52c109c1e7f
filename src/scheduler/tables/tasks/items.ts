// Tables: tasks.
// The items of maps. Each has its value in `item`, with its secrets masked.
import type { Json } from "../../../model/json.ts";
import { type FailedItem, type ItemCounts, itemLabel } from "../../../model/runs/items.ts";
import type { TaskRef, TaskState } from "../../../model/task.ts";
import type { Sql } from "../../../platform/storage/database.ts";

const OF_MAP = "run_id = $1 and starts_with(name, $2 || '[')";
const IN_ORDER = "order by length(name), name";

export function itemValue(sql: Sql, task: TaskRef): Promise<{ item: Json; sealed: string | null }[]> {
  return sql.query("select item, sealed_item as sealed from tasks where run_id = $1 and name = $2", [
    task.runId,
    task.name,
  ]);
}

export function itemValues(sql: Sql, map: TaskRef): Promise<{ item: Json; sealed: string | null }[]> {
  return sql.query(`select item, sealed_item as sealed from tasks where ${OF_MAP} ${IN_ORDER}`, [
    map.runId,
    map.name,
  ]);
}

/** A checkpoint belongs to the value that it was made for. */
export function writeItemValues(
  sql: Sql,
  rows: (TaskRef & { shown: string; sealed: string | null })[],
): Promise<unknown> {
  return sql.query(
    `update tasks set item = row.shown::json, sealed_item = row.sealed,
       progress = null, checkpoint = null, sealed_checkpoint = null, sealed_output = null
     from json_to_recordset($1) as row("runId" bigint, name text, shown text, sealed text)
     where tasks.run_id = row."runId" and tasks.name = row.name`,
    [JSON.stringify(rows)],
  );
}

export function itemOutputs(sql: Sql, map: TaskRef): Promise<{ output: Json; sealed: string | null }[]> {
  return sql.query(
    `select output, case when output is not null then sealed_output end as sealed
     from tasks where ${OF_MAP} ${IN_ORDER}`,
    [map.runId, map.name],
  );
}

/** As many as an error names. */
export async function firstFailedItems(sql: Sql, map: TaskRef): Promise<FailedItem[]> {
  const rows = await sql.query<{ name: string; item: Json; error: string | null }>(
    `select name, item, error from tasks where ${OF_MAP} and state = 'failed' ${IN_ORDER} limit 10`,
    [map.runId, map.name],
  );
  return rows.map(({ name, item, error }) => ({ name, label: itemLabel(item), error }));
}

/** How many of a map's items failed, and the size of their outputs as one list. */
export function itemTotals(
  sql: Sql,
  map: TaskRef,
): Promise<{ failed: number; heldUp: number; bytes: number }[]> {
  return sql.query(
    `select count(*) filter (where state = 'failed') as failed, count(*) filter (where state = 'upstream_failed') as held_up,
       coalesce(sum(coalesce(octet_length(output::text), 4) + 1), 0) as bytes from tasks where ${OF_MAP}`,
    [map.runId, map.name],
  );
}

/** By map. Items that a rerun has set back are left out, since the list may turn out different. */
export async function countItems(sql: Sql, runId: number): Promise<Map<string, ItemCounts>> {
  const rows = await sql.query<{ map: string; state: TaskState; count: number }>(
    `select split_part(name, '[', 1) as map, state, count(*) from tasks
     where run_id = $1 and name like '%]' and (state <> 'pending' or unmet_needs > 0) group by 1, 2`,
    [runId],
  );
  const counts = new Map<string, ItemCounts>();
  for (const { map, state, count } of rows) counts.set(map, { ...counts.get(map), [state]: count });
  return counts;
}
