import { render } from "../../definitions/templates/templates.ts";
import { type Catalog, maxActiveRunsOf } from "../../model/catalog.ts";
import { stringifyJson } from "../../model/json.ts";
import { pauseAt } from "../../model/pause.ts";
import type { Pipeline, TaskDefinition } from "../../model/pipeline.ts";
import type { PipelinePartition, Run } from "../../model/run.ts";
import type { Limit } from "../../model/task.ts";
import { wellFormed } from "../../model/text/words.ts";
import { scopeOf } from "../../model/runs/scope.ts";
import { holdKey, holdOn } from "../../model/hold.ts";

// Keys are indexed, and Postgres refuses an index entry of a few kilobytes.
const LONGEST_CONCURRENCY_KEY = 200;

export function activeRunsKey({ pipeline, partition }: PipelinePartition): string {
  return `runs:${pipeline}:${partition}`;
}

export function poolKey(pool: string): string {
  return `pool:${pool}`;
}

/** Where a resting run's tasks wait until the run has its place back. */
export function restingKey(run: Run): string {
  return `resting:${run.id}`;
}

export function pauseKey(id: number): string {
  return `pause:${id}`;
}

/** A pause is a limit with no places, and so is an outside alert's hold. */
export function closedLimits(
  catalog: Catalog,
  { pipeline, partition }: PipelinePartition,
  now: Date,
  task?: TaskDefinition,
): Limit[] {
  if (catalog.pauses.length + catalog.holds.length === 0) return [];
  const pause = pauseAt(catalog, { pipeline, partition, pool: task?.pool }, now);
  if (pause) return [{ key: pauseKey(pause.id), capacity: 0, until: pause.endsAt ?? undefined }];
  const hold = holdOn(catalog, pipeline, task);
  return hold ? [{ key: holdKey(hold.incidentId), capacity: 0 }] : [];
}

export function runLimits(catalog: Catalog, run: Run, own: Pipeline, now: Date): Limit[] {
  const capacity = maxActiveRunsOf(catalog, run, own);
  return [...closedLimits(catalog, run, now), { key: activeRunsKey(run), capacity }];
}

function concurrencyKeyOf(catalog: Catalog, run: Run, pipeline: Pipeline, template: string): string {
  try {
    const value = render(template, scopeOf(catalog, pipeline, run));
    const text = typeof value === "string" ? value : stringifyJson(value);
    return wellFormed(text.slice(0, LONGEST_CONCURRENCY_KEY));
  } catch {
    // Runs with no value for the key share one limit, which can only let fewer through.
    return "";
  }
}

export function taskLimits(
  catalog: Catalog,
  run: Run,
  pipeline: Pipeline,
  task: TaskDefinition,
  now: Date,
  /** For a wait's next check, which does not wake its run. */
  isCheck = false,
): Limit[] {
  if (run.resting && !isCheck) return [{ key: restingKey(run), capacity: 0 }];
  const limits = closedLimits(catalog, run, now, task);
  if (task.concurrency !== undefined || task.rate) {
    const key = task.concurrencyKey ? concurrencyKeyOf(catalog, run, pipeline, task.concurrencyKey) : "";
    const subject = `${run.pipeline}:${task.name}:${key}`;
    if (task.concurrency !== undefined) limits.push({ key: `task:${subject}`, capacity: task.concurrency });
    if (task.rate) limits.push({ key: `rate:${subject}`, capacity: task.rate.starts, window: task.rate.per });
  }
  const capacity = task.pool === undefined ? undefined : catalog.pools[task.pool];
  // A pool that shrank below a running definition's size still lets that task through, alone.
  if (capacity !== undefined) {
    limits.push({
      key: poolKey(task.pool!),
      capacity,
      weight: Math.max(1, Math.min(task.poolSlots, capacity)),
    });
  }
  return limits;
}
