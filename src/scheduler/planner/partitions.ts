import { findZone, zoneProblem } from "../../model/calendar/zones.ts";
import type { Batch } from "../engine/batch.ts";
import { Refusal } from "../../model/errors.ts";
import { stringifyJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Partition, PartitionEdit } from "../../model/partition.ts";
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
  redactor = batch.vault.redactor(),
): Promise<Partition> {
  const { snapshot, tx, vault } = batch;
  const edit = checked(set, key, given);
  // Locked and read afresh, since keys are rotated behind the catalog's back.
  const [old] = await tx.query<Partition>("select * from partitions where set = $1 and key = $2 for update", [
    set,
    key,
  ]);
  const { params: shown, sealedParams: sealed } = edit.values
    ? vault.storeParams(
        { ...(old && vault.loadPartition(old, redactor).values), ...edit.values },
        {},
        redactor,
      )
    : { params: old?.values ?? {}, sealedParams: old?.sealedValues ?? null };
  await tx.query(
    `insert into partitions (set, key, timezone, "values", sealed_values, created_at, retired_at)
     values ($1, $2, $3, $4, $7, $6, case when not $5::bool then $6::timestamptz end)
     on conflict (set, key) do update set timezone = coalesce($3, partitions.timezone),
       "values" = excluded."values", sealed_values = excluded.sealed_values,
       retired_at = case when $5 then null else coalesce(partitions.retired_at, excluded.retired_at) end`,
    [set, key, edit.timezone ?? null, stringifyJson(shown), edit.active ?? null, snapshot.now, sealed],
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
