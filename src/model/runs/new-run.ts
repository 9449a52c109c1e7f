import { deadlineAfter } from "../calendar/deadlines.ts";
import { dateIn } from "../calendar/zones.ts";
import type { Catalog } from "../catalog.ts";
import { type Pipeline, PRIORITIES } from "../pipeline.ts";
import type { Origin, Run } from "../run.ts";
import type { Slot } from "../slot.ts";

export function priorityOf(pipeline: Pipeline, origin: Origin): number {
  return PRIORITIES.indexOf(origin === "backfill" ? "low" : pipeline.priority);
}

/** What a run takes from its definition unless someone says otherwise. */
export function defaultsOf(pipeline: Pipeline, origin: Origin): Pick<Run, "priority" | "params" | "watched"> {
  const params = Object.entries(pipeline.params).flatMap(([name, { type, default: value }]) =>
    value === undefined || type === "secret" ? [] : [[name, value]],
  );
  return {
    priority: priorityOf(pipeline, origin),
    params: Object.fromEntries(params),
    watched: pipeline.progress !== undefined,
  };
}

/** Moves a run to a newer definition. Parameters that it was given stay; new ones take their defaults. */
export function upgradeTo(pipeline: Pipeline, run: Run): Pick<Run, "version" | "params"> {
  const { params } = defaultsOf(pipeline, run.origin);
  return { version: pipeline.version, params: { ...params, ...run.params } };
}

export function slotFields(
  slot: Slot,
): Pick<Run, "slot" | "slotKey" | "cadence" | "periodStart" | "periodEnd" | "date" | "zone"> {
  const { at, key, cadence, period, date, zone } = slot;
  return { slot: at, slotKey: key, cadence, periodStart: period.start, periodEnd: period.end, date, zone };
}

export interface RunSeed extends Omit<WantedRun, "slot"> {
  id: number;
  origin: Origin;
  slot?: Slot;
}

/** A run that has not been opened yet. A slotted one gets its deadline when its edges are planned. */
export function newRun(catalog: Catalog, now: Date, { id, pipeline, partition, origin, slot }: RunSeed): Run {
  const ownZone = pipeline.partitions
    ? catalog.partition(pipeline.partitions, partition)?.timezone
    : undefined;
  const zone = ownZone ?? pipeline.timezone ?? "UTC";
  const when = slot
    ? slotFields(slot)
    : {
        slot: null,
        slotKey: null,
        cadence: null,
        periodStart: null,
        periodEnd: null,
        date: dateIn(now, zone),
        zone,
      };
  return {
    id,
    pipeline: pipeline.name,
    partition,
    version: pipeline.version,
    release: null,
    ...when,
    state: "scheduled",
    generation: 1,
    ...defaultsOf(pipeline, origin),
    origin,
    startedBy: null,
    sealedParams: null,
    idempotencyKey: null,
    groupId: null,
    stale: false,
    held: false,
    partial: false,
    reason: null,
    skip: null,
    replacedBy: null,
    parkedOn: null,
    awaits: null,
    stopping: null,
    rerunFrom: null,
    openTasks: 0,
    failedTasks: 0,
    busyTasks: 0,
    resting: false,
    timeoutAt: null,
    deadline: pipeline.sla && !slot ? deadlineAfter(pipeline.sla, now, zone) : null,
    succeededAt: null,
    createdAt: now,
    readyAt: null,
    startedAt: null,
    finishedAt: null,
  };
}

export interface WantedRun {
  pipeline: Pipeline;
  partition: string;
  slot: Slot;
}

export function periodId(pipeline: string, partition: string, key: string | null): string {
  return `${pipeline}/${partition}/${key}`;
}

export function wantedId({ pipeline, partition, slot }: WantedRun): string {
  return periodId(pipeline.name, partition, slot.key);
}
