import type { Partition } from "./partition.ts";
import type { Pause } from "./pause.ts";
import type { Pipeline } from "./pipeline.ts";
import type { Timetable } from "./slot.ts";

/** What the planning rules need to know of the world. */
export interface World {
  /** The newest definitions, without those that were removed. */
  pipelines: ReadonlyMap<string, Pipeline>;
  /** Every key of a set, retired ones included. */
  partitionsOf(set: string): readonly Partition[];
  /** Undefined for a pipeline that was never slotted. `partition` is empty when it has none. */
  timetableOf(pipeline: string, partition: string): Timetable | undefined;
}

/** The slow-changing facts, as of one revision. Each process keeps a copy and reloads it when the revision moves. */
export interface Catalog extends World {
  revision: number;
  /** Tells this database apart from any other, in job keys and in Redis. */
  installation: string;
  pools: Readonly<Record<string, number>>;
  /** Open, future and recently ended pauses. */
  pauses: Pause[];
  partition(set: string, key: string): Partition | undefined;
  /** The pipelines that name this one in `after`. */
  dependantsOf(pipeline: string): readonly Pipeline[];
}
