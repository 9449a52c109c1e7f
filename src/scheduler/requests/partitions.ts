import type { Services } from "../../services.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import type { Partition, PartitionEdit } from "../../model/partition.ts";
import { clearPartitionValues } from "../tables/partitions.ts";
import { savePartition } from "../planner/partitions.ts";
import type { Catalog } from "../../model/catalog.ts";
import { Engine } from "../engine/engine.ts";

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
