import { findZone, zoneProblem } from "../calendar/zones.ts";
import type { Batch } from "../engine/batch.ts";
import { Refusal } from "../model/errors.ts";
import { stringifyJson } from "../model/json.ts";
import { LIMITS } from "../model/limits.ts";
import type { Partition, PartitionEdit } from "../model/partition.ts";
import { syncTimetables } from "./timetables.ts";

const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.-]{0,127}$/u;

function checked(set: string, key: string, edit: PartitionEdit): PartitionEdit {
  for (const [what, name] of Object.entries({ set, key })) {
    if (NAME.test(name)) continue;
    throw new Refusal(
      "invalid",
      `A partition's ${what} is up to 128 letters, digits, dots, dashes and underscores.`,
    );
  }
  if (stringifyJson(edit.values ?? {}).length > LIMITS.paramsBytes) {
    throw new Refusal("too_large", `A partition's values may take ${LIMITS.paramsBytes / 1024} KiB at most.`);
  }
  if (edit.timezone === undefined) return edit;
  const timezone = findZone(edit.timezone);
  if (!timezone) throw new Refusal("invalid", zoneProblem(edit.timezone));
  return { ...edit, timezone };
}

/** Adds, edits or retires a key, and plans its pipelines' runs to match. */
export async function savePartition(
  batch: Batch,
  set: string,
  key: string,
  given: PartitionEdit,
): Promise<Partition> {
  const { snapshot } = batch;
  const edit = checked(set, key, given);
  await batch.tx.query(
    `insert into partitions (set, key, timezone, "values", created_at, retired_at)
     values ($1, $2, $3, $4, $6, case when not $5::bool then $6::timestamptz end)
     on conflict (set, key) do update set timezone = coalesce($3, partitions.timezone),
       "values" = partitions."values" || excluded."values",
       retired_at = case when $5 then null else coalesce(partitions.retired_at, excluded.retired_at) end`,
    [set, key, edit.timezone ?? null, stringifyJson(edit.values ?? {}), edit.active ?? null, snapshot.now],
  );
  await batch.reloadCatalog();
  const pipelines = [...snapshot.catalog.pipelines.values()].filter(
    (pipeline) => pipeline.partitions === set,
  );
  await syncTimetables(
    batch,
    pipelines.map(({ name }) => ({ pipeline: name, partition: key })),
  );
  return snapshot.catalog.partition(set, key)!;
}
