import type { Sql } from "../../platform/storage/database.ts";
import type { Partition, PartitionEdit } from "../../model/partition.ts";
import { stringifyJson } from "../../model/json.ts";

// Tables: partitions.

export function loadPartitions(sql: Sql): Promise<Partition[]> {
  return sql.query("select * from partitions order by set, key");
}

export function lockPartition(sql: Sql, set: string, key: string): Promise<Partition[]> {
  return sql.query("select * from partitions where set = $1 and key = $2 for update", [set, key]);
}

export function upsertPartition(
  sql: Sql,
  set: string,
  key: string,
  edit: PartitionEdit & Pick<Partition, "values">,
  sealed: string | null,
  now: Date,
): Promise<unknown> {
  return sql.query(
    `insert into partitions (set, key, timezone, "values", sealed_values, created_at, retired_at)
     values ($1, $2, $3, $4, $7, $6, case when not $5::bool then $6::timestamptz end)
     on conflict (set, key) do update set timezone = coalesce($3, partitions.timezone),
       "values" = excluded."values", sealed_values = excluded.sealed_values,
       retired_at = case when $5 then null else coalesce(partitions.retired_at, excluded.retired_at) end`,
    [set, key, edit.timezone ?? null, stringifyJson(edit.values), edit.active ?? null, now, sealed],
  );
}

export function clearPartitionValues(sql: Sql, set: string, key: string): Promise<unknown> {
  return sql.query(
    `update partitions set "values" = '{}', sealed_values = null where set = $1 and key = $2 and retired_at is not null`,
    [set, key],
  );
}
