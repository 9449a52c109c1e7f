import { type Actor, authorize } from "../../model/permissions.ts";
import { nextSlot, previousSlot, ruleAt, slotHolding, withoutGaps } from "../../model/calendar/timetable.ts";
import { dateIn } from "../../model/calendar/zones.ts";
import { checkParams, resolveParams } from "../../definitions/params.ts";
import type { Catalog } from "../../model/catalog.ts";
import { keyInUse, Refusal } from "../../model/errors.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Slot } from "../../model/slot.ts";
import { ruleProblem } from "../../model/schedules/schedule-of.ts";
import type { Services } from "../../services.ts";
import { findActivePartitionOf, findPartitionOf, findPipeline } from "../../model/grammar/names.ts";
import {
  type EventRequest,
  type EventResult,
  receiveEvent,
  type TriggerRequest,
  type TriggerResult,
  triggerRuns,
} from "../../scheduler/index.ts";

export function partitionFor(catalog: Catalog, pipeline: Pipeline, typed: string | undefined): string {
  if (typed) return findActivePartitionOf(catalog, pipeline, typed);
  if (pipeline.partitions === undefined) return "";
  const example = catalog.partitionsOf(pipeline.partitions).find((one) => !one.retiredAt)?.key;
  const hint = example ? `Name one, such as ${example}.` : "There is none yet.";
  throw new Refusal("invalid", `${pipeline.name} runs once for each ${pipeline.partitions}. ${hint}`, {
    partition: hint,
  });
}

/** An instant inside a day, week or month stands for its slot. An intraday slot has to be exact, to leave no doubt. */
function slotFor(catalog: Catalog, now: Date, pipeline: Pipeline, partition: string, instant: Date): Slot {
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
  if (slot && slot.period.start > now && +slot.at >= (ruleAt(timetable, slot.at)?.until ?? Infinity)) {
    throw new Refusal(
      "invalid",
      `That slot is still to come, and lies after ${pipeline.name} ends (${pipeline.end}). Trigger it once its time has come.`,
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

/** All or none. */
export function triggerMany(
  services: Services,
  actor: Actor,
  all: TriggerRequest[],
): Promise<TriggerResult[]> {
  const { project } = services;
  return triggerRuns(services, actor, all, async (request, catalog, now, runWithKey) => {
    const pipeline = findPipeline(catalog, request.pipeline);
    authorize(project.settings, actor, { kind: "run", pipeline });
    const earlier = await runWithKey(pipeline);
    if (earlier) {
      // Parameters are not compared: a retry may well carry a newer timestamp, or mean another "yesterday".
      const { partition, slot } = request;
      const isSame =
        (!partition || findPartitionOf(catalog, pipeline, partition) === earlier.partition) &&
        (!slot || slotFor(catalog, now, pipeline, earlier.partition, slot).key === earlier.slotKey);
      if (isSame) return { repeats: earlier };
      throw keyInUse(earlier.idempotencyKey!);
    }
    const partition = partitionFor(catalog, pipeline, request.partition);
    const values = resolveParams(pipeline, request.params, dateIn(now, pipeline.timezone ?? "UTC"));
    checkParams(project, pipeline.name, values);
    const slot = request.slot && slotFor(catalog, now, pipeline, partition, request.slot);
    return { pipeline, partition, slot, ...values };
  });
}

export function trigger(services: Services, actor: Actor, request: TriggerRequest): Promise<TriggerResult> {
  return triggerMany(services, actor, [request]).then(([result]) => result!);
}

export async function postEvent(services: Services, actor: Actor, event: EventRequest): Promise<EventResult> {
  authorize(services.project.settings, actor, { kind: "operate" });
  return receiveEvent(services, actor, event);
}
