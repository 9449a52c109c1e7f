import { steadyTimetable } from "../../model/calendar/timetable.ts";
import type { Catalog, World } from "../../model/catalog.ts";
import type { Partition } from "../../model/partition.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Timetable } from "../../model/slot.ts";
import { ruleOf } from "../../model/schedules/schedule-of.ts";

export interface SampleWorld extends World, Pick<Catalog, "partition"> {
  partitionOf(pipeline: Pipeline): Partition | undefined;
}

type Sample = Partial<Pick<Partition, "key" | "timezone" | "values">>;

/** A stand-in for the catalog, from definitions alone: every pipeline has always run, and each partition set has one key. */
export function sampleWorld(pipelines: World["pipelines"], sample: Sample = {}): SampleWorld {
  // A schedule may take its times from any partition value, so every value reads as two times of day.
  const values = sample.values ?? new Proxy({}, { get: () => ["06:00", "14:00"] });
  const keyOf = (set: string): Partition => ({
    set,
    key: sample.key ?? "*",
    timezone: sample.timezone ?? null,
    values,
    createdAt: new Date(0),
    retiredAt: null,
    onlyFor: null,
  });
  const partitionOf = ({ partitions }: Pipeline): Partition | undefined =>
    partitions ? keyOf(partitions) : undefined;
  const timetables = new Map<string, Timetable | undefined>();
  const partition = (set: string, key: string): Partition => ({ ...keyOf(set), key });
  return {
    pipelines,
    partition,
    partitionOf,
    partitionsOf: (set) => [keyOf(set)],
    timetableOf(name) {
      const pipeline = pipelines.get(name);
      if (pipeline && !timetables.has(name)) {
        const rule = ruleOf(pipeline, partitionOf(pipeline), { pipelines, partition });
        timetables.set(name, rule ? steadyTimetable(rule) : undefined);
      }
      return timetables.get(name);
    },
  };
}
