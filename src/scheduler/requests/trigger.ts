import { aboutRuns, recordAudit } from "../tables/audit.ts";
import { currentSlotOf } from "../../model/calendar/timetable.ts";
import { resolveParams } from "../../definitions/params.ts";
import { type Batch, keyedId } from "../engine/batch.ts";
import { newRun } from "../../model/runs/new-run.ts";
import { activeRunsKey } from "../rules/limit-keys.ts";
import { openRun } from "../rules/run-state.ts";
import { type Actor, actorKey } from "../../model/permissions.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import type { Slot } from "../../model/slot.ts";
import { planRuns } from "../planner/plan.ts";
import type { Services } from "../../services.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import { Engine } from "../engine/engine.ts";

export interface TriggerRequest {
  pipeline: string;
  params?: Readonly<Record<string, unknown>> | undefined;
  partition?: string | undefined;
  /** The run for this slot, rather than an ad hoc one. */
  slot?: Date | undefined;
  /** Asking again with the same key gives the same run. */
  idempotencyKey?: string | undefined;
  groupId?: string | undefined;
  watched?: boolean | undefined;
  why?: string | undefined;
  /** Writes in the transaction that creates the run. It may be called again if that is rolled back. */
  onCreated?: ((tx: Transaction, run: Run) => Promise<unknown>) | undefined;
}

export interface TriggerResult {
  run: Run;
  /** False when the key, or the slot, had its run already. */
  created: boolean;
  /** A slotted pipeline ran ad hoc, which satisfies no dependency. This is the slot to offer instead. */
  currentSlot?: Slot | undefined;
}

type NewRun = ReturnType<typeof resolveParams> & { pipeline: Pipeline; partition: string; slot?: Slot };

/** Reads and checks a request inside the transaction. `runWithKey` finds the run that has its idempotency key. */
type ResolveTrigger = (
  request: TriggerRequest,
  catalog: Catalog,
  now: Date,
  runWithKey: (pipeline: Pipeline) => Promise<Run | undefined>,
) => Promise<NewRun | { repeats: Run }>;

async function createRun(
  batch: Batch,
  actor: Actor,
  request: TriggerRequest,
  resolve: ResolveTrigger,
): Promise<TriggerResult> {
  const { snapshot, vault } = batch;
  const { catalog, now } = snapshot;
  const { idempotencyKey: key, why } = request;
  const resolved = await resolve(request, catalog, now, async ({ name }) => {
    if (key === undefined) return undefined;
    await batch.loadKeyed([{ pipeline: name, key }]);
    return batch.keyed.get(keyedId({ pipeline: name, key })) ?? undefined;
  });
  if ("repeats" in resolved) return { run: resolved.repeats, created: false };
  const { pipeline, partition, slot, params, secrets } = resolved;
  const run = slot
    ? (await planRuns(batch, [{ pipeline, partition, slot }], "manual"))[0]!
    : snapshot.addRun(
        newRun(catalog, now, { id: (await batch.newRunIds(1))[0]!, pipeline, partition, origin: "manual" }),
      );
  if (run.state !== "scheduled") return { run, created: false };

  const asked: Partial<Run> = {
    ...vault.storeParams(params, secrets),
    idempotencyKey: key ?? null,
    origin: "manual",
    startedBy: actorKey(actor),
    groupId: request.groupId ?? null,
    watched: run.watched || (request.watched ?? false),
  };
  if (key !== undefined) batch.keyed.set(keyedId({ pipeline: pipeline.name, key }), run);
  // A period that has not begun has no data yet, so its run waits for the slot.
  if (slot && slot.period.start > now) snapshot.editRun(run, { ...asked, reason: "Waits for its slot." });
  else openRun(snapshot, run, asked);
  const detail = { partition, slot: slot?.at.toISOString() ?? null };
  batch.gather(recordAudit, aboutRuns([run], { at: now, actor, action: "trigger", why }, detail));
  await request.onCreated?.(batch.tx, run);
  const currentSlot = slot ? undefined : currentSlotOf(catalog.timetableOf(pipeline.name, partition), now);
  return { run, created: true, currentSlot };
}

/** All or none. */
export function triggerRuns(
  { engine }: Services,
  actor: Actor,
  requests: TriggerRequest[],
  resolve: ResolveTrigger,
): Promise<TriggerResult[]> {
  async function apply(batch: Batch): Promise<TriggerResult[]> {
    const results: TriggerResult[] = [];
    for (const request of requests) results.push(await createRun(batch, actor, request, resolve));
    return results;
  }
  if (requests.length !== 1) return Engine.transact(engine, apply);
  // Single triggers come in great numbers, so they share commits.
  const { pipeline, partition = "", idempotencyKey: key, slot, onCreated } = requests[0]!;
  const keyed = key === undefined ? undefined : { pipeline, key };
  const narrow = slot || onCreated ? undefined : { limits: [activeRunsKey({ pipeline, partition })] };
  return Engine.submit(engine, { keyed, newRuns: slot ? 0 : 1, narrow, apply });
}
