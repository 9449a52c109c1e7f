import { recordAudit } from "../../scheduler/tables/audit.ts";
import { type Actor, authorize } from "../../model/permissions.ts";
import type { Partition, PartitionEdit } from "../../model/partition.ts";
import type { Services } from "../../services.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { type Definitions, shownDefinition } from "./diff.ts";
import { findPipeline } from "../../model/grammar/names.ts";
import { editPartitions } from "../../scheduler/index.ts";
import type { Catalog } from "../../model/catalog.ts";

/** As registered, which during a deploy may be newer than what this process loaded. */
export async function getCatalog(services: Services, actor: Actor): Promise<Catalog> {
  authorize(services.project.settings, actor, { kind: "read" });
  return services.engine.catalog();
}

export async function listDefinitions(services: Services, actor: Actor): Promise<Definitions> {
  const { pipelines, pools } = await getCatalog(services, actor);
  return { pipelines: [...pipelines.values()].map(shownDefinition), pools };
}

export async function getPipeline(services: Services, actor: Actor, typed: string): Promise<Pipeline> {
  return shownDefinition(findPipeline(await getCatalog(services, actor), typed));
}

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
  const { settings } = services.project;
  authorize(settings, actor, { kind: set === settings.partitionSet?.name ? "partitions" : "operate" });
  return editPartitions(services, async ({ tx, now, save }) => {
    const partition = await save(set, key, edit);
    const detail = {
      timezone: partition.timezone,
      values: Object.keys(edit.values ?? {}),
      active: !partition.retiredAt,
    };
    await recordAudit(tx, [
      { at: now, actor, action: "put-partition", subject: `${set}:${key}`, why, detail },
    ]);
    return partition;
  });
}
