import type { World } from "../../model/catalog.ts";
import type { Change } from "../../model/change.ts";
import { SECOND } from "../../model/clock.ts";
import { isFinalRun } from "../../model/run.ts";
import { isFinalTask } from "../../model/task.ts";
import { type Sample, tagList, type Tags } from "./metric.ts";

/** Every tag value is a custom metric to pay for, so larger pipelines are not broken down by task. */
const MOST_TAGGED_TASKS = 20;

/** Sums up one flush. Its size follows the number of series, not the number of changes. */
export class Samples {
  readonly #byKey = new Map<string, Sample>();
  readonly #pipelines: World["pipelines"];

  constructor(pipelines: World["pipelines"]) {
    this.#pipelines = pipelines;
  }

  get all(): Sample[] {
    return [...this.#byKey.values()];
  }

  tagsOf(pipeline: string, more: Tags = {}): string[] {
    return tagList({ pipeline, team: this.#pipelines.get(pipeline)?.team, ...more });
  }

  merge(sample: Sample): void {
    const key = [sample.name, ...sample.tags].join(",");
    const known = this.#byKey.get(key);
    if (!known) return void this.#byKey.set(key, sample);
    known.count += sample.count;
    known.sum += sample.sum;
    known.max = Math.max(known.max, sample.max);
  }

  count(name: Sample["name"], pipeline: string, tags?: Tags): void {
    this.time(name, pipeline, 0, tags);
  }

  time(name: Sample["name"], pipeline: string, milliseconds: number | undefined, tags?: Tags): void {
    if (milliseconds === undefined) return;
    const seconds = milliseconds / SECOND;
    this.merge({ name, tags: this.tagsOf(pipeline, tags), count: 1, sum: seconds, max: seconds });
  }

  add(change: Change): void {
    const { pipeline, elapsed, state } = change;
    if (change.kind === "run") {
      if (isFinalRun(change.state)) this.count("run.finished", pipeline, { state });
      if (state === "succeeded" || state === "failed")
        this.time("run.duration", pipeline, elapsed, { state });
      if (state === "running" && change.origin === "schedule")
        this.time("run.schedule_delay", pipeline, elapsed);
      return;
    }
    if (change.what === "started") return this.time("task.queue_wait", pipeline, elapsed);
    const isSmall = (this.#pipelines.get(pipeline)?.tasks.length ?? Infinity) <= MOST_TAGGED_TASKS;
    const task = isSmall ? change.task : undefined;
    if (isFinalTask(change.state)) this.count("task.finished", pipeline, { task, state });
    if (state === "retrying") this.count("task.retries", pipeline, { task });
    if (change.lost) this.count("task.lost", pipeline);
    this.time("task.duration", pipeline, elapsed, { task });
  }
}
