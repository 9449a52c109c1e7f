import { findZone, zoneProblem } from "../../model/calendar/zones.ts";
import type { Batch } from "../engine/batch.ts";
import { Refusal } from "../../model/errors.ts";
import { stringifyJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { onlyForAfter, type Partition, type PartitionEdit } from "../../model/partition.ts";
import { replan, syncTimetables } from "./timetables.ts";
import { clearPartitionValues, lockPartition, upsertPartition } from "../tables/catalog.ts";
import type { Services } from "../../services.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import { type Catalog, keysFor } from "../../model/catalog.ts";
import { Engine } from "../engine/engine.ts";
import type { Dependency } from "../../model/pipeline.ts";
import type { TimetableKey } from "./timetable-edit.ts";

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

/** The timetables that may take their zone or times from this key, through an `after` that names it. */
function followersOfKey(catalog: Catalog, set: string, key: string): TimetableKey[] {
  const namesKey = ({ pipeline, partition }: Dependency): boolean =>
    partition === key && catalog.pipelines.get(pipeline)?.partitions === set;
  const found = new Set([...catalog.pipelines.values()].filter(({ after }) => after.some(namesKey)));
  for (const { name } of found) for (const child of catalog.dependantsOf(name)) found.add(child);
  return [...found].flatMap((pipeline) =>
    keysFor(catalog, pipeline, "")
      .filter((partition) => pipeline.partitions !== set || partition !== key)
      .map((partition) => ({ pipeline: pipeline.name, partition })),
  );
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
  const [old] = await lockPartition(tx, set, key);
  const { params: shown, sealedParams: sealed } = edit.values
    ? vault.storeParams(
        { ...(old && vault.loadPartition(old, redactor).values), ...edit.values },
        {},
        redactor,
      )
    : { params: old?.values ?? {}, sealedParams: old?.sealedValues ?? null };
  const onlyFor = onlyForAfter(old, edit);
  await upsertPartition(tx, set, key, { ...edit, values: shown, onlyFor }, sealed, snapshot.now);
  await batch.reloadCatalog();
  const subjects = [...snapshot.catalog.pipelines.values()]
    .filter((pipeline) => pipeline.partitions === set)
    .map(({ name }) => ({ pipeline: name, partition: key }));
  await syncTimetables(batch, [...subjects, ...followersOfKey(snapshot.catalog, set, key)]);
  // The timetables of those that ran for it early have not changed, but their dependants may now read it.
  if (old?.onlyFor && !onlyFor) await replan(batch, subjects);
  return snapshot.catalog.partition(set, key)!;
}

interface PartitionEditor {
  tx: Transaction;
  now: Date;
  /** As it was before the edits. */
  catalog: Catalog;
  save: (set: string, key: string, edit: PartitionEdit) => Promise<Partition>;
  /** Forgets the values of a retired key. The key stays, since past runs refer to it. */
  clear: (set: string, key: string) => Promise<void>;
}

/** Changes partitions in one transaction with the caller's own writes. */
export function editPartitions<Result>(
  services: Services,
  work: (editor: PartitionEditor) => Promise<Result>,
): Promise<Result> {
  return Engine.transact(services.engine, (batch) => {
    const { tx, snapshot } = batch;
    return work({
      tx,
      now: snapshot.now,
      catalog: snapshot.catalog,
      save: (set, key, edit) => savePartition(batch, set, key, edit),
      clear: (set, key) => clearPartitionValues(tx, set, key).then(() => batch.reloadCatalog()),
    });
  });
}
