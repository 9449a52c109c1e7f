import { resolveParams } from "../../definitions/params.ts";
import { messageOf } from "../../model/errors.ts";
import type { JsonObject } from "../../model/json.ts";
import { type Run, UNSTARTABLE } from "../../model/run.ts";
import { wellFormed } from "../../model/text/words.ts";
import type { Redactor } from "../../platform/secrets/redactor.ts";
import type { Batch } from "./batch.ts";
import { insertEdges } from "../tables/edges.ts";
import { newRun, type RunSeed } from "../../model/runs/new-run.ts";
import { holdRun } from "../rules/dependencies.ts";
import { moveRun, openRun } from "../rules/run-state.ts";
import { followersOf } from "../../model/schedules/schedule-of.ts";
import { keysFor } from "../../model/catalog.ts";
import { loadRerun } from "../tables/reruns.ts";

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

/** Starts the pipelines that follow an ad hoc pipeline: one run for each of its runs that succeeds. */
export async function startFollowers(batch: Batch, succeeded: Run[]): Promise<void> {
  const { catalog, now } = batch.snapshot;
  for (const parent of succeeded) {
    if (parent.slot) continue;
    // Only its first success starts followers, and only then is `succeededAt` this transaction's very `now` object.
    if (parent.succeededAt !== now) continue;
    const rerun =
      parent.generation > 1 && parent.groupId ? await loadRerun(batch.tx, parent.groupId) : undefined;
    for (const pipeline of followersOf(catalog, parent.pipeline)) {
      for (const partition of keysFor(catalog, pipeline, parent.partition)) {
        const redactor = batch.vault.redactor();
        const key = `after:${parent.id}:${partition}`;
        const run = await startUnattended(
          batch,
          { pipeline, partition, origin: "parent" },
          key,
          () => batch.vault.loadOpenParams(parent, redactor),
          redactor,
        );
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
        });
      }
    }
  }
}
