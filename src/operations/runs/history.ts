import type { Actor } from "../../model/permissions.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { findPartitionOf, findPipeline } from "../../model/grammar/names.ts";
import { newestRuns, nextScheduledRun } from "../../scheduler/tables/runs/lookups.ts";
import { getCatalog } from "../pipelines/catalog.ts";

export interface HistoryRequest {
  pipeline: string;
  partition?: string | undefined;
  /** Default 20, at most 1,000. */
  limit?: number | undefined;
}

export interface History {
  pipeline: Pipeline;
  /** Newest first by slot, so that a backfill falls into place. None is still scheduled. */
  runs: Run[];
  next: Run | undefined;
  /** These three describe `runs`. */
  succeeded: number;
  failed: number;
  /** The median of the successes, in milliseconds. */
  typicalDuration: number | null;
}

export async function history(services: Services, actor: Actor, request: HistoryRequest): Promise<History> {
  const catalog = await getCatalog(services, actor);
  const pipeline = findPipeline(catalog, request.pipeline);
  const partition = request.partition ? findPartitionOf(catalog, pipeline, request.partition) : null;
  const limit = Math.min(request.limit ?? 20, 1000);
  const key = partition ?? (pipeline.partitions ? null : "");
  const runs = await newestRuns(services.db, pipeline.name, key, limit);
  const [next] = await nextScheduledRun(services.db, pipeline.name, partition);
  const successes = runs.filter((run) => run.state === "succeeded");
  const durations = successes
    .flatMap((run) => (run.startedAt ? [run.finishedAt!.getTime() - run.startedAt.getTime()] : []))
    .sort((a, b) => a - b);
  return {
    pipeline,
    runs,
    next,
    succeeded: successes.length,
    failed: runs.filter((run) => run.state === "failed").length,
    typicalDuration: durations[Math.floor(durations.length / 2)] ?? null,
  };
}
