import { recordAudit } from "../tables/audit.ts";
import { TEXT_RULE } from "../../definitions/params.ts";
import { keysFor } from "../../model/catalog.ts";
import { startUnattended } from "../engine/ad-hoc.ts";
import type { Batch } from "../engine/batch.ts";
import { asText } from "../../definitions/connections.ts";
import { eventKey, insertEvent } from "../tables/events.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import { isJsonObject, type Json, stringifyJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Run } from "../../model/run.ts";
import { isUnstorableText } from "../../model/text/well-formed.ts";
import { outdateReaders, wakeReaders } from "../planner/event-readers.ts";
import type { Services } from "../../services.ts";
import { Engine } from "../engine/engine.ts";

export interface EventRequest {
  name: string;
  /** The same name and id twice is one event. */
  id: string;
  /** The time its data stands for. Default: now. */
  at?: Date | undefined;
  partition?: string | undefined;
  status?: "succeeded" | "failed" | undefined;
  payload?: Json | undefined;
}

export interface EventResult {
  duplicate: boolean;
  /** Those it started through `on`. */
  runs: Run[];
  /** Pipelines that start on it and could not. The others must not lose the event for that. */
  notStarted: { pipeline: string; reason: string }[];
}

/** Stores the event, wakes the tasks that wait for it, and starts the pipelines that start on it. */
export async function receiveEvent(
  services: Services,
  actor: Actor,
  event: EventRequest,
): Promise<EventResult> {
  const { name, partition = "", status = "succeeded", payload = null } = event;
  const payloadText = stringifyJson(payload);
  if (payloadText.length > LIMITS.paramsBytes) {
    throw new Refusal("too_large", `An event's payload may take ${LIMITS.paramsBytes / 1024} KiB at most.`);
  }
  const apply = async (batch: Batch): Promise<EventResult> => {
    const { catalog, now } = batch.snapshot;
    const at = event.at ?? now;
    const values = isJsonObject(payload) ? payload : {};
    const redactor = services.vault.redactor();
    for (const { on, params } of catalog.pipelines.values()) {
      for (const [key, { type }] of on.includes(name) ? Object.entries(params) : []) {
        if (type === "json" || !Object.hasOwn(values, key)) continue;
        if (isUnstorableText(values[key])) throw new Refusal("invalid", `payload.${key}: ${TEXT_RULE}`);
        if (type === "secret") redactor.hide(asText(values[key]!).trim());
      }
    }
    const { shown, sealed } = services.vault.store(payloadText, redactor);
    const row = { name, id: event.id, at, partition, status, payload: shown, sealedPayload: sealed };
    const seq = await insertEvent(batch.tx, { ...row, receivedAt: now });
    if (seq === undefined) return { duplicate: true, runs: [], notStarted: [] };
    await outdateReaders(batch, { name, partition, at });
    await wakeReaders(batch, eventKey(name), { name, partition, at });
    const runs: Run[] = [];
    const notStarted: EventResult["notStarted"] = [];
    for (const pipeline of status === "succeeded" ? catalog.pipelines.values() : []) {
      if (!pipeline.on.includes(name)) continue;
      const keys = keysFor(catalog, pipeline, partition);
      if (keys.length === 0) {
        const reason = `It has no active ${pipeline.partitions}${partition && ` "${partition}"`}.`;
        notStarted.push({ pipeline: pipeline.name, reason });
      }
      for (const key of keys) {
        const seed = { pipeline, partition: key, origin: "event" as const };
        runs.push(await startUnattended(batch, seed, `event:${seq}:${key}`, () => values, redactor));
      }
    }
    batch.gather(recordAudit, {
      at: now,
      actor,
      action: "event",
      subject: `event:${name}`,
      detail: { id: event.id, status, ...(notStarted.length > 0 && { notStarted }) },
    });
    return { duplicate: false, runs, notStarted };
  };
  return Engine.submit(services.engine, { apply });
}
