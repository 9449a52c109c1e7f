import { previousPeriod, slotHolding, slotsOnDates } from "../../model/calendar/timetable.ts";
import { isDate } from "../../model/calendar/dates.ts";
import { dateIn } from "../../model/calendar/zones.ts";
import type { TaskContext } from "../task-context.ts";
import { systemClock } from "../../model/clock.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Partition } from "../../model/partition.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Project } from "../project.ts";
import { resolveParams } from "../params.ts";
import { sampleWorld } from "./sample-world.ts";

export interface RunOptions {
  params?: Record<string, unknown>;
  /** The run's date, for its first slot that day; or an instant, for the slot whose period holds it. Default: now. */
  at?: string | Date;
  partition?: { key: string; timezone?: string; values?: JsonObject };
  secrets?: Record<string, string>;
  /** Replaces parts of what tasks are handed, such as `db` or `parent`. */
  context?: Partial<TaskContext>;
}

export type RunContext = Omit<TaskContext, "task" | "inputs" | "log" | "progress" | "checkpoint">;

/** What every task of a trial run is handed. Secrets and partitions are kept in memory. */
export function trialContext(project: Project, pipeline: Pipeline, options: RunOptions): RunContext {
  const { at = systemClock.now() } = options;
  const world = sampleWorld(new Map(project.pipelines.map((each) => [each.name, each])), options.partition);
  const timetable = world.timetableOf(pipeline.name, "");
  const date = typeof at === "string" && isDate(at) ? at : undefined;
  const [slot] = !timetable
    ? []
    : date
      ? slotsOnDates(timetable, date, date)
      : [slotHolding(timetable, new Date(at))];
  if (timetable && !slot) throw new Error(`${pipeline.name} has no slot for ${String(at)}.`);
  if (pipeline.partitions && !options.partition)
    throw new Error(`${pipeline.name} is partitioned: give it a "partition".`);

  const partition = world.partitionOf(pipeline);
  if (partition) partition.values = options.partition?.values ?? {};
  const zone = slot?.zone ?? partition?.timezone ?? pipeline.timezone ?? "UTC";
  const given = resolveParams(pipeline, options.params);
  const secrets = new Map(Object.entries(options.secrets ?? {}));
  const partitions = new Map<string, Partition>(
    partition && [[`${partition.set}/${partition.key}`, partition]],
  );
  const now = (): Date => slot?.at ?? new Date(at);
  return {
    run: { id: 1, pipeline: pipeline.name, generation: 1, startedBy: null },
    attempt: 1,
    date: slot?.date ?? date ?? dateIn(now(), zone),
    zone,
    slot: slot?.at ?? null,
    period: slot?.period ?? null,
    previous: timetable && slot ? previousPeriod(timetable, slot) : null,
    partition: partition ?? null,
    params: { ...given.params, ...given.secrets },
    parent: null,
    signal: new AbortController().signal,
    secrets: {
      get: async (name) => secrets.get(name),
      set: async (name, value) => void secrets.set(name, value),
      hide: () => {},
    },
    partitions: {
      get: async (set, key) => partitions.get(`${set}/${key}`),
      async put(set, key, edit) {
        const old = partitions.get(`${set}/${key}`);
        const timezone = edit.timezone ?? old?.timezone ?? null;
        const retiredAt = edit.active === undefined ? (old?.retiredAt ?? null) : edit.active ? null : now();
        const next = {
          set,
          key,
          timezone,
          values: { ...old?.values, ...edit.values },
          createdAt: now(),
          retiredAt,
        };
        partitions.set(`${set}/${key}`, next);
        return next;
      },
    },
    db: absent("db"),
    sql: absent("sql"),
    settings: project.settings,
    now,
    markStale: async () => {},
    ...options.context,
  };
}

function absent<Value>(name: string): Value {
  const refuse = (): never => {
    throw new Error(`A trial has no database. Pass your own as context.${name}, or stub the task.`);
  };
  return new Proxy(refuse, { get: refuse }) as Value;
}
