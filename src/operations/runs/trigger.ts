import { auditedRuns, recordAudit } from "../../scheduler/tables/audit.ts";
import { authorize } from "../../model/permissions.ts";
import { withoutGaps } from "../../model/calendar/gaps.ts";
import { currentSlotOf, nextSlot, previousSlot, slotHolding } from "../../model/calendar/timetable.ts";
import { dateIn } from "../../model/calendar/zones.ts";
import { checkParams, resolveParams } from "../../definitions/params.ts";
import { type Batch, keyedId } from "../../scheduler/engine/batch.ts";
import { newRun } from "../../model/new-run.ts";
import { openRun } from "../../scheduler/rules/run-state.ts";
import type { Snapshot } from "../../scheduler/rules/snapshot.ts";
import { type Actor, actorKey } from "../../model/actor.ts";
import type { Catalog } from "../../model/catalog.ts";
import { Refusal } from "../../model/errors.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import type { Slot } from "../../model/slot.ts";
import { planRuns } from "../../scheduler/planner/plan.ts";
import { ruleProblem } from "../../model/schedules/schedule-of.ts";
import type { Services } from "../../services.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import { findActivePartitionOf, findPartitionOf, findPipeline, keyInUse } from "../../model/grammar/names.ts";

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

function partitionFor(catalog: Catalog, pipeline: Pipeline, typed: string | undefined): string {
  if (typed) return findActivePartitionOf(catalog, pipeline, typed);
  if (pipeline.partitions === undefined) return "";
  const example = catalog.partitionsOf(pipeline.partitions).find((one) => !one.retiredAt)?.key;
  const hint = example ? `Name one, such as ${example}.` : "There is none yet.";
  throw new Refusal("invalid", `${pipeline.name} runs once for each ${pipeline.partitions}. ${hint}`, {
    partition: hint,
  });
}

/** An instant inside a day, week or month stands for its slot. An intraday slot has to be exact, to leave no doubt. */
function slotFor({ catalog, now }: Snapshot, pipeline: Pipeline, partition: string, instant: Date): Slot {
  const timetable = catalog.timetableOf(pipeline.name, partition);
  if (!timetable?.eras.at(-1)?.rule) {
    const problem = ruleProblem(pipeline, catalog.partition(pipeline.partitions ?? "", partition), catalog);
    throw new Refusal(
      "invalid",
      problem ?? `${pipeline.name} has no schedule, so it has no slots. Leave the slot out.`,
    );
  }
  const slot = slotHolding(timetable, instant) ?? slotHolding(withoutGaps(timetable), instant);
  if (slot && slot.period.start > now && slot.at < timetable.start) {
    throw new Refusal(
      "invalid",
      `That slot is still to come, and lies before ${pipeline.name} starts (${timetable.start.toISOString()}). Trigger it once its time has come.`,
    );
  }
  if (slot && (slot.cadence !== "intraday" || slot.at.getTime() === instant.getTime())) return slot;
  const nearest = [previousSlot(timetable, instant), nextSlot(timetable, instant)].flatMap(
    (one) => one?.at.toISOString() ?? [],
  );
  throw new Refusal(
    "invalid",
    `${pipeline.name} has no slot at ${instant.toISOString()}. The nearest are ${nearest.join(" and ")}.`,
  );
}

/** Parameters are not compared: a retry may well carry a newer timestamp, or mean another "yesterday". */
function isSameRun(snapshot: Snapshot, pipeline: Pipeline, request: TriggerRequest, run: Run): boolean {
  const { partition, slot } = request;
  if (partition && findPartitionOf(snapshot.catalog, pipeline, partition) !== run.partition) return false;
  return !slot || slotFor(snapshot, pipeline, run.partition, slot).key === run.slotKey;
}

async function createRun(
  services: Services,
  actor: Actor,
  batch: Batch,
  request: TriggerRequest,
): Promise<TriggerResult> {
  const { snapshot } = batch;
  const { catalog, now } = snapshot;
  const pipeline = findPipeline(catalog, request.pipeline);
  authorize(services.project.settings, actor, { kind: "run", pipeline });
  const { idempotencyKey = null } = request;
  const keyed = idempotencyKey === null ? undefined : { pipeline: pipeline.name, key: idempotencyKey };
  if (keyed) await batch.loadKeyed([keyed]);
  const earlier = keyed && batch.keyed.get(keyedId(keyed));
  if (earlier && isSameRun(snapshot, pipeline, request, earlier)) return { run: earlier, created: false };
  if (earlier) throw keyInUse(keyed.key);
  const partition = partitionFor(catalog, pipeline, request.partition);
  const { params, secrets } = resolveParams(
    pipeline,
    request.params,
    dateIn(now, pipeline.timezone ?? "UTC"),
  );
  checkParams(services.project, pipeline.name, { params, secrets });
  const slot = request.slot && slotFor(snapshot, pipeline, partition, request.slot);
  const run = slot
    ? (await planRuns(batch, [{ pipeline, partition, slot }], "manual"))[0]!
    : snapshot.addRun(
        newRun(catalog, now, { id: (await batch.newRunIds(1))[0]!, pipeline, partition, origin: "manual" }),
      );
  if (run.state !== "scheduled") return { run, created: false };

  const asked: Partial<Run> = {
    ...services.vault.storeParams(params, secrets),
    idempotencyKey,
    origin: "manual",
    startedBy: actorKey(actor),
    groupId: request.groupId ?? null,
    watched: run.watched || (request.watched ?? false),
  };
  if (keyed) batch.keyed.set(keyedId(keyed), run);
  // A period that has not begun has no data yet, so its run waits for the slot.
  if (slot && slot.period.start > now) snapshot.editRun(run, { ...asked, reason: "Waits for its slot." });
  else openRun(snapshot, run, asked);
  const detail = { ...auditedRuns([run]), partition, slot: slot?.at.toISOString() ?? null };
  batch.gather(recordAudit, {
    at: now,
    actor,
    action: "trigger",
    subject: pipeline.name,
    runId: run.id,
    why: request.why,
    detail,
  });
  await request.onCreated?.(batch.tx, run);
  return {
    run,
    created: true,
    currentSlot: slot ? undefined : currentSlotOf(catalog.timetableOf(pipeline.name, partition), now),
  };
}

export function trigger(services: Services, actor: Actor, request: TriggerRequest): Promise<TriggerResult> {
  const { pipeline, idempotencyKey: key } = request;
  return services.engine.submit({
    keyed: key === undefined ? undefined : { pipeline, key },
    newRuns: request.slot ? 0 : 1,
    apply: (batch) => createRun(services, actor, batch, request),
  });
}

/** All or none. */
export function triggerMany(
  services: Services,
  actor: Actor,
  requests: TriggerRequest[],
): Promise<TriggerResult[]> {
  return services.engine.transact(async (batch) => {
    const results: TriggerResult[] = [];
    for (const request of requests) results.push(await createRun(services, actor, batch, request));
    return results;
  });
}
