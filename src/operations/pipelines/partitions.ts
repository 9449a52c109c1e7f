import { recordAudit } from "../../scheduler/tables/audit.ts";
import { authorize } from "../../model/permissions.ts";
import type { Actor } from "../../model/actor.ts";
import type { Partition, PartitionEdit } from "../../model/partition.ts";
import { savePartition } from "../../scheduler/planner/partitions.ts";
import type { Services } from "../../services.ts";

export interface PartitionRequest extends PartitionEdit {
  set: string;
  key: string;
  why?: string | undefined;
}

export async function putPartition(
  services: Services,
  actor: Actor,
  request: PartitionRequest,
): Promise<Partition> {
  const { set, key, why, ...edit } = request;
  authorize(services.project.settings, actor, { kind: set === "market" ? "markets" : "operate" });
  return services.engine.transact(async (batch) => {
    const partition = await savePartition(batch, set, key, edit);
    const detail = {
      timezone: partition.timezone,
      values: Object.keys(edit.values ?? {}),
      active: !partition.retiredAt,
    };
    await recordAudit(batch.tx, [
      { at: batch.snapshot.now, actor, action: "put-partition", subject: `${set}:${key}`, why, detail },
    ]);
    return partition;
  });
}
