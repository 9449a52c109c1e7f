import { hash } from "node:crypto";
import { authorize } from "../../model/permissions.ts";
import type { Actor } from "../../model/actor.ts";
import type { Partition } from "../../model/partition.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Services } from "../../services.ts";
import type { Definitions } from "./diff.ts";
import { findPipeline } from "../../model/grammar/names.ts";

/** A webhook's address is its password, so only the host is shown. The hash tells two of them apart. */
export function shownDefinition(pipeline: Pipeline): Pipeline {
  const shown = (to: string): string =>
    /^https?:/.test(to) ? `${URL.parse(to)?.origin ?? ""}/[redacted]#${hash("sha256", to).slice(0, 4)}` : to;
  const escalate = pipeline.alerts.escalate.map((step) => ({ ...step, to: step.to.map(shown) }));
  return { ...pipeline, alerts: { ...pipeline.alerts, escalate } };
}

/** As registered, which during a deploy may be newer than what this process loaded. */
export async function listDefinitions(services: Services, actor: Actor): Promise<Definitions> {
  authorize(services.project.settings, actor, { kind: "read" });
  const { pipelines, pools } = await services.engine.catalog();
  return { pipelines: [...pipelines.values()].map(shownDefinition), pools };
}

export async function getPipeline(services: Services, actor: Actor, typed: string): Promise<Pipeline> {
  authorize(services.project.settings, actor, { kind: "read" });
  return shownDefinition(findPipeline(await services.engine.catalog(), typed));
}

export async function listPartitions(
  services: Services,
  actor: Actor,
  set: string,
): Promise<readonly Partition[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return (await services.engine.catalog()).partitionsOf(set);
}
