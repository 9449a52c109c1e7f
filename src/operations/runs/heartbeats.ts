import { hash, randomBytes } from "node:crypto";
import type { Catalog } from "../../model/catalog.ts";
import { Refusal } from "../../model/errors.ts";
import { findPipeline } from "../../model/grammar/names.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Actor, authorize, SYSTEM } from "../../model/permissions.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { type Beat, heartbeatTaskOf } from "../../model/runs/heartbeat.ts";
import { wellFormed } from "../../model/text/words.ts";
import { recordBeat } from "../../scheduler/index.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import { pipelineAtAddress, savePingAddress } from "../../scheduler/tables/beats.ts";
import type { Services } from "../../services.ts";
import { partitionFor } from "./trigger.ts";

type Received = ReturnType<typeof recordBeat>;

function watchedPipeline({ project }: Services, actor: Actor, catalog: Catalog, name: string): Pipeline {
  const pipeline = findPipeline(catalog, name);
  authorize(project.settings, actor, { kind: "run", pipeline });
  if (heartbeatTaskOf(pipeline)) return pipeline;
  throw new Refusal(
    "invalid",
    `${pipeline.name} has no heartbeat task. Give it one: tasks: { job: { heartbeat: { grace: 30m } } }.`,
  );
}

export function postBeat(services: Services, actor: Actor, name: string, beat: Beat): Received {
  // Masked before it is cut, so that no half of a secret is left.
  const masked = services.vault.redactor().text((beat.log ?? "").replaceAll("\0", ""));
  const log = wellFormed(masked.slice(-LIMITS.beatLogCharacters));
  return recordBeat(services, { ...beat, log }, (catalog) => {
    const pipeline = watchedPipeline(services, actor, catalog, name);
    return { pipeline, partition: partitionFor(catalog, pipeline, beat.partition) };
  });
}

/** The secret is the permission. */
export async function postPing(services: Services, secret: string, beat: Beat): Received {
  const [address] = await pipelineAtAddress(services.db, hash("sha256", secret));
  if (!address)
    throw new Refusal("not_found", "No pipeline has this ping address. It may have been replaced.");
  return postBeat(services, SYSTEM, address.pipeline, beat);
}

/** Only its hash is stored, so it can be shown only now. */
export async function makePingSecret(
  services: Services,
  actor: Actor,
  name: string,
  replace: boolean,
): Promise<string> {
  const { name: pipeline } = watchedPipeline(services, actor, await services.engine.catalog(), name);
  const secret = randomBytes(24).toString("hex");
  await services.db.transaction(async (tx) => {
    if (!(await savePingAddress(tx, pipeline, hash("sha256", secret), replace))) {
      throw new Refusal(
        "conflict",
        `${pipeline} has a ping address, which was shown only once. Pass --replace for a new one; the old one then stops working.`,
      );
    }
    await recordAudit(tx, [{ at: services.clock.now(), actor, action: "ping-address", subject: pipeline }]);
  });
  return secret;
}
