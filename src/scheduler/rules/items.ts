import { itemName } from "../../model/runs/items.ts";
import { pendingTask, type Task } from "../../model/task.ts";
import type { Snapshot } from "./snapshot.ts";
import { endTask, offerTask, queueTask } from "./task-state.ts";

// A map has two turns on a worker: one lists its items, and one gathers their outputs. In between it holds nothing,
// and `unmetNeeds` counts its open items.

/** Queues a map's items. `same` says for each whether an earlier generation had that value there; such rows are loaded. */
export function expandMap(snapshot: Snapshot, map: Task, same: boolean[]): void {
  const run = snapshot.runOf(map);
  const tasks = snapshot.tasksOf(run.id);
  let open = 0;
  for (const [index, isSame] of same.entries()) {
    const name = itemName(map.name, index);
    const earlier = tasks.get(name);
    if (isSame && earlier?.state === "succeeded") continue;
    const item = Object.assign(earlier ?? {}, pendingTask(run, name, map.queue, earlier?.turn));
    tasks.set(name, item);
    queueTask(snapshot, item);
    open++;
  }
  snapshot.editTask(map, { handle: same.length, worker: null, waits: true, unmetNeeds: open });
  snapshot.recordTask(map, "progress");
  if (open === 0) closeMap(snapshot, map);
}

/** Its last item has ended. */
export function closeMap(snapshot: Snapshot, map: Task): void {
  if (map.stop !== null) return endTask(snapshot, map, "cancelled");
  snapshot.editTask(map, { waits: false });
  offerTask(snapshot, map);
}
