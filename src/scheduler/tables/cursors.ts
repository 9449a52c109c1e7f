// Tables: cursors.
import type { Json } from "../../model/json.ts";
import type { Rename } from "../../model/renames.ts";
import type { PipelinePartition } from "../../model/run.ts";
import type { TaskRef } from "../../model/task.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { refValues } from "./tasks/load.ts";

export function cursorOf(
  sql: Sql,
  { pipeline, partition }: PipelinePartition,
): Promise<{ value: Json; sealed: string | null }[]> {
  return sql.query(
    "select value, sealed_value as sealed from cursors where pipeline = $1 and partition = $2",
    [pipeline, partition],
  );
}

/** Keeps these tasks' outputs. A run that is mended late does not put back a value that later runs have passed. */
export function keepCursors(sql: Sql, tasks: TaskRef[]): Promise<unknown> {
  return sql.query(
    `insert into cursors (pipeline, partition, value, sealed_value, as_of)
     select distinct on (pipeline, partition) pipeline, partition, output, sealed_output, tasks.started_at
     from unnest($1::bigint[], $2::text[]) as ref(run_id, name),
       lateral (select * from tasks where run_id = ref.run_id and name = ref.name offset 0) tasks,
       lateral (select * from runs where id = ref.run_id offset 0) runs
     where tasks.state = 'succeeded' and output::text <> 'null' and tasks.started_at is not null
     order by pipeline, partition, tasks.started_at desc, runs.id desc
     on conflict (pipeline, partition) do update
       set value = excluded.value, sealed_value = excluded.sealed_value, as_of = excluded.as_of
       where excluded.as_of >= cursors.as_of`,
    refValues(tasks),
  );
}

/** Where both names have one, the newer stays. */
export function renameInCursors(sql: Sql, { from, to }: Rename): Promise<unknown> {
  return sql.query(
    `with moved as (delete from cursors where pipeline = $1 returning *)
     insert into cursors (pipeline, partition, value, sealed_value, as_of)
     select $2, partition, value, sealed_value, as_of from moved
     on conflict (pipeline, partition) do update
       set value = excluded.value, sealed_value = excluded.sealed_value, as_of = excluded.as_of
       where excluded.as_of >= cursors.as_of`,
    [from, to],
  );
}
