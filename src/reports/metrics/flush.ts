import { later, HOUR, MINUTE, SECOND } from "../../model/clock.ts";
import type { Services } from "../../services.ts";
import type { Datadog, DatadogEvent } from "./client.ts";
import {
  seriesOf,
  statusOf,
  epochSeconds,
  FLUSH_SECONDS,
  type Sample,
  tagList,
  type Tags,
} from "./metric.ts";
import {
  deleteUnsent,
  freeUnsent,
  holdNextUnsent,
  type Unsent,
  claimOldSamples,
  deleteOldEvents,
  insertUnsent,
  takeTurn,
} from "../tables/datadog.ts";
import { inHalves, inSavepoints } from "../../platform/storage/isolate.ts";
import { claimNotes, type MetricNote } from "../../alerts/tables/metric-notes.ts";
import { claimChanges } from "../../scheduler/tables/changes.ts";
import type { World } from "../../model/catalog.ts";
import type { Change } from "../../model/change.ts";
import { isFinalRun } from "../../model/run.ts";
import { isFinalTask } from "../../model/task.ts";

/** Datadog drops points older than an hour, and events older than 18. */
const OLDEST_POINT = 55 * MINUTE;
const OLDEST_EVENT = 17 * HOUR;
const CLAIMS_IN_FLUSH = 200;
const SENDS_IN_PASS = 20;

/** Datadog would notify whoever an @ in an error message seems to name. */
function inert(text: string): string {
  return text.replaceAll("@", "@\u200b");
}

function eventOf(note: Extract<MetricNote, { kind: "incident" }>, at: Date, tags: string[]): DatadogEvent {
  return {
    title: inert(note.title).slice(0, 100),
    text: inert(note.text || note.title).slice(0, 4000),
    alertType: note.state === "opened" ? "error" : "success",
    aggregationKey: `signalbox-incident-${note.id}`,
    dateHappened: epochSeconds(at),
    tags: [...tags, "source:signalbox"],
  };
}

/**
 * Turns the changes since the last flush into one stored batch. No two batches share a second and a batch keeps its
 * second however often it is sent, so counts add up under Datadog's last-write-wins. True if it stored anything.
 */
export async function flush({ db, engine, log }: Services, now: Date): Promise<boolean> {
  const samples = new Samples((await engine.catalog()).pipelines);
  return db.transaction(async (tx) => {
    if (!(await takeTurn(tx, "counted_at", now, FLUSH_SECONDS * SECOND))) return false;
    for (let claims = 0, more = true; more && claims < CLAIMS_IN_FLUSH; claims++) {
      const claimed = await claimChanges(tx, "metrics");
      for (const change of claimed.changes)
        await inHalves(log, "a change for metrics", [change], async () => samples.add(change));
      more = claimed.more;
    }
    const notes = await claimNotes(tx);
    for (const { at, note } of notes) {
      await inSavepoints({ log, tx }, "a note for metrics", [note], async () => {
        if (note.kind === "sla") samples.count("sla.results", note.pipeline, { result: note.result });
        else await insertUnsent(tx, "event", at, eventOf(note, at, samples.tagsOf(note.pipeline)));
      });
    }
    // What grew too old during an outage moves into this batch: late, but counted.
    for (const sample of await claimOldSamples(tx, later(now, -OLDEST_POINT))) samples.merge(sample);
    await deleteOldEvents(tx, later(now, -OLDEST_EVENT));
    if (samples.all.length > 0) await insertUnsent(tx, "samples", now, samples.all);
    return samples.all.length + notes.length > 0;
  });
}

/** Sends the stored batches or events, oldest first and one in memory at a time. True if more are left. */
export async function sendUnsent(
  { db, clock, log }: Services,
  datadog: Datadog,
  kind: Unsent["kind"],
): Promise<boolean> {
  for (let sends = 0; sends < SENDS_IN_PASS; sends++) {
    const next = await holdNextUnsent(db, kind, later(clock.now(), -OLDEST_POINT));
    if (!next) return false;
    try {
      if (next.kind === "event") await datadog.sendEvent(next.body);
      else await datadog.sendSeries(next.body.flatMap((sample) => seriesOf(sample, next.at)));
    } catch (error) {
      if (statusOf(error) !== 400 && statusOf(error) !== 413) {
        await freeUnsent(db, next.id);
        throw error;
      }
      log.error({ err: error, kind }, "Datadog refused a submission for its content, so it is dropped");
    }
    await deleteUnsent(db, next.id);
  }
  return true;
}

/** Every tag value is a custom metric to pay for, so larger pipelines are not broken down by task. */
const MOST_TAGGED_TASKS = 20;

/** Sums up one flush. Its size follows the number of series, not the number of changes. */
class Samples {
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
