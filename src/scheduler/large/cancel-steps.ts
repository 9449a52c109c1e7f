import { isFinalRun, isUnstarted, type Run } from "../../model/run.ts";
import { eachInSlices } from "../../platform/slices.ts";
import type { Batch } from "../engine/batch.ts";
import { cancelTogether } from "../engine/cancel.ts";
import type { Step } from "../tables/large-operation.ts";
import type { Rerun } from "../tables/reruns.ts";
import { stepFor } from "./rerun-steps.ts";

/**
 * The order keeps any run from starting because of another's step. First come those that are given back. The queue is
 * emptied from its end, before running runs free their places. Those that wait for parents go last, parents first, and
 * cannot start meanwhile: see `AWAITS_STEP`.
 */
export async function cancelSteps(
  runs: Run[],
  followed: { id: number; generation: number }[],
  takenAlong: Rerun["takenAlong"],
): Promise<Step[]> {
  const generations = new Map(followed.map(({ id, generation }) => [id, generation]));
  const along = new Map(takenAlong.map((was) => [was.id, was]));
  const [given, queued, running, waiting]: [Step[], Step[], Step[], Step[]] = [[], [], [], []];
  await eachInSlices(runs, (run) => {
    const was = along.get(run.id);
    const isGiven = isUnstarted(run.state) && was?.generation === run.generation;
    const list = isGiven
      ? given
      : run.state === "queued"
        ? queued
        : run.state === "running"
          ? running
          : waiting;
    const action = list === waiting || run.stopping === "rerun" ? "cancel-waiting" : "cancel";
    list.push(stepFor(action, run, { generation: generations.get(run.id)!, was }));
  });
  return [...given, ...queued.reverse(), ...running, ...waiting];
}

export async function applyCancelSteps(batch: Batch, key: string, steps: Step[]): Promise<void> {
  const generations = new Map(steps.map(({ runId, detail }) => [runId, detail.generation]));
  const open: Run[] = [];
  for (const run of await batch.loadRuns([...generations.keys()])) {
    const isFollowed = run.generation + Number(run.stopping === "rerun") === generations.get(run.id);
    if (isFollowed && !isFinalRun(run.state) && run.stopping !== "cancelled") open.push(run);
    // Someone has rerun it since, and it may have waited for this step.
    else if (isUnstarted(run.state)) batch.snapshot.agenda.reviews.add(run);
  }
  await cancelTogether(
    batch,
    key,
    open,
    steps.flatMap(({ detail }) => detail.was ?? []),
  );
}
