// Gives each beat to a run, and wakes that run's `heartbeat` task.
import { randomUUID } from "node:crypto";
import type { Catalog } from "../../model/catalog.ts";
import { later, SECOND } from "../../model/clock.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { isFinalRun, lacksParams, type Run } from "../../model/run.ts";
import { type Beat, heartbeatTaskOf, slotOfBeat } from "../../model/runs/heartbeat.ts";
import type { Services } from "../../services.ts";
import { startUnattended } from "../engine/ad-hoc.ts";
import type { Batch } from "../engine/batch.ts";
import { Engine } from "../engine/engine.ts";
import { planRuns } from "../planner/plan.ts";
import { stopRun } from "../rules/run-tasks.ts";
import { offerTask } from "../rules/task-state.ts";
import {
  beatOfExecution,
  beatOfRun,
  deleteBeat,
  insertBeat,
  newestBeat,
  runsWithoutBeat,
  type StoredBeat,
} from "../tables/beats.ts";

interface Target {
  pipeline: Pipeline;
  partition: string;
}

const OVERTAKEN = "Skipped: no beat came for this slot, and a later one succeeded within its grace.";

const keyOf = ({ pipeline, partition }: Target): Pick<Run, "pipeline" | "partition"> => ({
  pipeline: pipeline.name,
  partition,
});

function wasMissed({ state, skip }: Run): boolean {
  return state === "failed" || skip === "missed" || skip === "paused";
}

async function slotRun(batch: Batch, target: Target, { seconds = 0 }: Beat): Promise<Run | undefined> {
  const { catalog, now } = batch.snapshot;
  const timetable = catalog.timetableOf(target.pipeline.name, target.partition);
  const slot = slotOfBeat(timetable, later(now, -seconds * SECOND));
  if (!slot || slot.at < timetable!.start) return undefined;
  return (await planRuns(batch, [{ ...target, slot }], "schedule"))[0];
}

/** The row that the same execution has already. A nameless end belongs to the start before it, unless that is long over. */
async function earlierBeat(batch: Batch, target: Target, beat: Beat): Promise<StoredBeat | undefined> {
  if (beat.id !== undefined) return (await beatOfExecution(batch.tx, keyOf(target), beat.id))[0];
  const [newest] = beat.status === "started" ? [] : await newestBeat(batch.tx, keyOf(target));
  if (newest?.status !== "started" || newest.execution !== null) return undefined;
  const [run] = await batch.loadRuns([newest.runId]);
  return isFinalRun(run!.state) && (await slotRun(batch, target, beat))?.id !== run!.id ? undefined : newest;
}

/** A success makes a missed run good. Another failure would only repeat its alert, so it gets a run of its own. */
async function takes(batch: Batch, run: Run, { status }: Beat): Promise<boolean> {
  if (isFinalRun(run.state)) return wasMissed(run) && status !== "failed";
  return run.stopping === null && (await beatOfRun(batch.tx, run))[0]?.status !== "succeeded";
}

/** The run of its start or of its slot; or else one that a person started and that waits; or else a new, ad hoc one. */
async function runFor(batch: Batch, target: Target, beat: Beat, start: StoredBeat | undefined): Promise<Run> {
  const own = start ? (await batch.loadRuns([start.runId]))[0] : await slotRun(batch, target, beat);
  if (own && (await takes(batch, own, beat))) return own;
  const waiting = await batch.adoptRuns(await runsWithoutBeat(batch.tx, keyOf(target)));
  const asked = waiting.find((run) => !run.slot || run.generation > 1);
  const seed = { ...target, origin: "event" as const };
  return asked ?? startUnattended(batch, seed, `beat:${randomUUID()}`, () => ({}), batch.vault.redactor());
}

/** With a grace longer than the interval, the slots of an outage would go on failing after the job had recovered. */
async function skipOvertaken(batch: Batch, target: Target, slot: Date): Promise<void> {
  const silent = await batch.adoptRuns(await runsWithoutBeat(batch.tx, keyOf(target)));
  const overtaken = silent.filter(
    (run) => run.resting && run.generation === 1 && run.slot && run.slot < slot,
  );
  await batch.loadAllTasks(overtaken);
  for (const run of overtaken) stopRun(batch.snapshot, run, "skipped", { skip: "missed", reason: OVERTAKEN });
}

async function wake(batch: Batch, run: Run): Promise<void> {
  const ref = { runId: run.id, name: heartbeatTaskOf(batch.snapshot.graph(run).pipeline)?.name ?? "" };
  await batch.loadTasks([ref]);
  const task = batch.snapshot.task(ref);
  // A new turn, even if a worker has it: that worker may be about to report that nothing came.
  if (task?.state === "running" && task.stop === null) offerTask(batch.snapshot, task);
}

/** `resolve` reads the names and checks the permission, inside the transaction. The log must be redacted already. */
export function recordBeat(
  { engine }: Services,
  beat: Beat,
  resolve: (catalog: Catalog) => Target,
): Promise<{ runId: number; duplicate: boolean }> {
  return Engine.submit(engine, {
    async apply(batch) {
      const { snapshot, tx } = batch;
      const target = resolve(snapshot.catalog);
      const { status, id = null, exitCode = null, log = "" } = beat;
      const earlier = await earlierBeat(batch, target, beat);
      if (earlier && (earlier.status !== "started" || status === "started"))
        return { runId: earlier.runId, duplicate: true };
      const run = await runFor(batch, target, beat, earlier);
      const mends = status === "succeeded" && wasMissed(run) && !lacksParams(run);
      if (earlier) await deleteBeat(tx, earlier.id);
      await insertBeat(tx, {
        ...keyOf(target),
        runId: run.id,
        generation: run.generation + Number(mends),
        execution: id,
        status,
        exitCode,
        log,
        receivedAt: snapshot.now,
      });
      if (mends) {
        snapshot.editRun(run, { origin: "event", rerunFrom: null, startedBy: null, groupId: null });
        snapshot.agenda.resets.add(run);
      } else await wake(batch, run);
      if (status === "succeeded" && run.slot) await skipOvertaken(batch, target, run.slot);
      return { runId: run.id, duplicate: false };
    },
  });
}
