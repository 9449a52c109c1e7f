import { recordAudit } from "../tables/audit.ts";
import { TEXT_RULE } from "../../definitions/params.ts";
import { type Catalog, keysFor } from "../../model/catalog.ts";
import { startUnattended } from "../engine/ad-hoc.ts";
import type { Batch } from "../engine/batch.ts";
import { asText } from "../../definitions/connections.ts";
import { eventKey, insertEvent } from "../tables/events.ts";
import type { Actor } from "../../model/permissions.ts";
import { Refusal } from "../../model/errors.ts";
import { isJsonObject, type Json, stringifyJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { idsOf, type Run } from "../../model/run.ts";
import { isUnstorableText } from "../../model/text/words.ts";
import type { Services } from "../../services.ts";
import { Engine } from "../engine/engine.ts";
import { slotHolding, withoutGaps } from "../../model/calendar/timetable.ts";
import { checkTask } from "../rules/attempts.ts";
import { markDependantsStale, markStale } from "../engine/staleness.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { findWanted, runsThatUsedEvent } from "../tables/runs/load.ts";
import { tasksAwaitingEvent } from "../tables/tasks/load.ts";

export interface EventRequest {
  name: string;
  /** The same name and id twice is one event. */
  id: string;
  /** The time its data stands for. Default: now. */
  at?: Date | undefined;
  /** Empty or absent for all of them. */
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

const readers = new WeakMap<Catalog, Map<string, Set<Pipeline>>>();

/** The pipelines that have a task which waits for this event. */
function readersOf(catalog: Catalog, event: string): Pipeline[] {
  if (!readers.has(catalog)) {
    const byName = new Map<string, Set<Pipeline>>();
    for (const pipeline of catalog.pipelines.values()) {
      for (const { job } of pipeline.tasks) {
        if (job.type !== "event") continue;
        const name =
          typeof job.settings === "string" ? job.settings : (job.settings as { name: string }).name;
        byName.set(name, (byName.get(name) ?? new Set<Pipeline>()).add(pipeline));
      }
    }
    readers.set(catalog, byName);
  }
  return [...(readers.get(catalog)!.get(event) ?? [])];
}

/** Runs that used an earlier event for this period become stale. If one only waits for events, just its children do. */
async function outdateReaders(batch: Batch, name: string, partition: string, at: Date): Promise<void> {
  const { catalog } = batch.snapshot;
  const periods = readersOf(catalog, name).flatMap((pipeline) =>
    keysFor(catalog, pipeline, partition).flatMap((key) => {
      const timetable = catalog.timetableOf(pipeline.name, key);
      const slot = timetable && slotHolding(withoutGaps(timetable), at);
      return slot && (partition === "" || key === partition) ? [{ pipeline, partition: key, slot }] : [];
    }),
  );
  if (periods.length === 0) return;
  const ids = idsOf([...(await findWanted(batch.tx, periods)).values()]);
  const runs = await batch.adoptRuns(await runsThatUsedEvent(batch.tx, ids, name));
  if (runs.length === 0) return;
  const doesWork = (run: Run): boolean =>
    batch.snapshot.graph(run).pipeline.tasks.some((task) => task.job.type !== "event");
  await markDependantsStale(batch, idsOf(runs));
  await markStale(batch, idsOf(runs.filter(doesWork)));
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
    await outdateReaders(batch, name, partition, at);
    // Tasks of other keys and periods are not checked, since they would only find nothing.
    const waiting = await batch.adoptTasks(await tasksAwaitingEvent(batch.tx, eventKey(name), partition, at));
    for (const task of waiting) checkTask(batch.snapshot, task);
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
    const detail = { id: event.id, status, ...(notStarted.length > 0 && { notStarted }) };
    batch.gather(recordAudit, { at: now, actor, action: "event", subject: `event:${name}`, detail });
    return { duplicate: false, runs, notStarted };
  };
  return Engine.submit(services.engine, { apply });
}
