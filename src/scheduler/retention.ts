import { later } from "../model/clock.ts";
import type { Services } from "../services.ts";
import { countExpiredTasks, deleteUnpruned, eraseRunText, oldestUnpruned } from "./tables/runs/retention.ts";
import { deleteExpiredTasks } from "./tables/tasks/write.ts";
import { deleteExpiredLogs, longLogBefore, replaceLog } from "./tables/logs.ts";
import { StoredLog } from "./stored-log.ts";
import { inHalves } from "../platform/storage/isolate.ts";
import { Engine } from "./engine/engine.ts";

/** Tasks are deleted under the engine's lock, so this is how long retention can keep a transition waiting. */
const TASKS_IN_STEP = 1000;

/** A run is never split: with only some of its tasks left, a rerun would skip the rest. */
function steps(runs: { id: number; tasks: number }[]): number[][] {
  const all: number[][] = [];
  let tasksInStep = Infinity;
  for (const { id, tasks } of runs) {
    if (tasksInStep + tasks > TASKS_IN_STEP) {
      all.push([]);
      tasksInStep = 0;
    }
    all.at(-1)!.push(id);
    tasksInStep += tasks;
  }
  return all;
}

/** Removes the tasks and logs of one batch of old runs. Their rows and edges stay. True if there was a batch. */
export async function pruneRunDetails({ db, engine, project, log }: Services, now: Date): Promise<boolean> {
  const { runs, intraday } = project.settings.retention;
  const [oldest] = await oldestUnpruned(db, later(now, -runs), later(now, -Math.min(runs, intraday)));
  if (!oldest) return false;
  for (const step of steps(await countExpiredTasks(db, oldest))) {
    await inHalves(log, "a run to be pruned", step, async (runIds) => {
      // Under the lock, so that a rerun sees all of a run's tasks or none.
      const pruned = await Engine.transact(engine, ({ tx }) => deleteExpiredTasks(tx, { ...oldest, runIds }));
      await eraseRunText(db, pruned);
      await deleteExpiredLogs(db, pruned);
    });
  }
  await deleteUnpruned(db, oldest.id);
  return true;
}

/** Cuts one long log that is past `retention.logs` down to its start and end. True if there was one. */
export function shortenOldLog({ db, project }: Services, now: Date): Promise<boolean> {
  return db.transaction(async (tx) => {
    const [ref] = await longLogBefore(tx, later(now, -project.settings.retention.logs));
    if (ref) await replaceLog(tx, ref, await (await StoredLog.open(tx, ref)).excerpt());
    return ref !== undefined;
  });
}
