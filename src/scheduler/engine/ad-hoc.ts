import { resolveParams } from "../../definitions/params.ts";
import { messageOf } from "../../model/errors.ts";
import type { JsonObject } from "../../model/json.ts";
import { type Run, UNSTARTABLE } from "../../model/run.ts";
import { wellFormed } from "../../model/text/words.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import { type Batch, keyedId } from "./batch.ts";
import { insertEdges } from "../tables/edges.ts";
import { newRun, type RunSeed } from "../../model/runs/new-run.ts";
import { holdRun } from "../rules/dependencies.ts";
import { moveRun, openRun } from "../rules/run-state.ts";
import { followersOf } from "../../model/schedules/schedule-of.ts";
import { keysFor } from "../../model/catalog.ts";
import { loadRerun } from "../tables/reruns.ts";
import type { Pipeline } from "../../model/pipeline.ts";

/**
 * Makes the ad hoc run that an event or a parent's success asks for, with those of the values that the pipeline declares.
 * There is no caller to give an error to, so invalid or undecryptable values make a failed run, which alerts.
 */
export async function startUnattended(
  batch: Batch,
  seed: Omit<RunSeed, "id">,
  key: string,
  readValues: () => JsonObject,
  redactor: Redactor,
): Promise<Run> {
  const { snapshot } = batch;
  const [id] = await batch.newRunIds(1);
  const run = snapshot.addRun(newRun(snapshot.catalog, snapshot.now, { ...seed, id: id! }));
  run.idempotencyKey = key;
  try {
    const declared = Object.entries(readValues()).filter(([name]) =>
      Object.hasOwn(seed.pipeline.params, name),
    );
    const { params, secrets } = resolveParams(seed.pipeline, Object.fromEntries(declared));
    Object.assign(run, batch.vault.storeParams(params, secrets, redactor));
    openRun(snapshot, run);
  } catch (error) {
    // The message quotes the start of a value, which may end in half an emoji.
    moveRun(snapshot, run, "failed", {
      reason: wellFormed(`${UNSTARTABLE} ${redactor.text(messageOf(error))}`),
    });
  }
  return run;
}

/** Whether these tasks of the run have all ended, with none failing and one at least not skipped. */
async function tasksAreDone(batch: Batch, run: Run, names: string[]): Promise<boolean> {
  const refs = names.map((name) => ({ runId: run.id, name }));
  await batch.loadTasks(refs);
  const states = refs
    .map((ref) => batch.snapshot.task(ref))
    .map((task) => (task?.warned ? "succeeded" : task?.state));
  const ended = states.every((state) => state === "succeeded" || state === "skipped");
  return ended && states.includes("succeeded") && run.stopping !== "rerun";
}

async function startFollower(
  batch: Batch,
  parent: Run,
  pipeline: Pipeline,
  tasks: string[] | undefined,
): Promise<void> {
  const { catalog, now } = batch.snapshot;
  const rerun =
    parent.generation > 1 && parent.groupId ? await loadRerun(batch.tx, parent.groupId) : undefined;
  for (const partition of keysFor(catalog, pipeline, parent.partition)) {
    const whole = { pipeline: pipeline.name, key: `after:${parent.id}:${partition}` };
    // Its own key, so that a follower that is edited to need the whole run never meets one in use.
    const ref = tasks ? { ...whole, key: `${whole.key}:tasks` } : whole;
    // Tasks stay done while their run goes on, so only a key tells that their follower has been started before.
    if (tasks) await batch.loadKeyed([whole, ref]);
    if ([whole, ref].some((each) => batch.keyed.get(keyedId(each)))) continue;
    const redactor = batch.vault.redactor();
    const run = await startUnattended(
      batch,
      { pipeline, partition, origin: "parent" },
      ref.key,
      () => batch.vault.loadOpenParams(parent, redactor),
      redactor,
    );
    batch.keyed.set(keyedId(ref), run);
    if (rerun?.excluded.includes(pipeline.name) && !run.finishedAt) holdRun(batch.snapshot, run);
    batch.gather(insertEdges, {
      childId: run.id,
      childPipeline: run.pipeline,
      parentId: parent.id,
      pipeline: parent.pipeline,
      partition: parent.partition,
      key: `run ${parent.id}`,
      slot: now,
      optional: false,
      tasks,
    });
  }
}

/** Starts the pipelines that follow an ad hoc pipeline: one run for each of its runs in which what they need succeeds. */
export async function startFollowers(batch: Batch, moved: Run[]): Promise<void> {
  const { catalog, now } = batch.snapshot;
  for (const parent of moved.filter((run) => !run.slot)) {
    // Only its first success starts followers, and only then is `succeededAt` this transaction's very `now` object.
    const succeeded = parent.state === "succeeded" && parent.succeededAt === now;
    for (const pipeline of followersOf(catalog, parent.pipeline)) {
      const needs = pipeline.after.filter(
        ({ partition = parent.partition }) => partition === parent.partition,
      );
      if (needs.length === 0) continue;
      const tasks = needs.every(({ task }) => task)
        ? [...new Set(needs.map(({ task }) => task!))]
        : undefined;
      if (succeeded || (tasks && (await tasksAreDone(batch, parent, tasks))))
        await startFollower(batch, parent, pipeline, tasks);
    }
  }
}
