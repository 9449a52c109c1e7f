import { definedName, itemName } from "../../model/runs/items.ts";
import { didFail, fateOfItem } from "../../model/runs/task-flow.ts";
import { isFinalTask, pendingTask, type Task } from "../../model/task.ts";
import type { Snapshot } from "./snapshot.ts";
import { endTask, offerTask, queueTask } from "./task-state.ts";

// A map has two turns on a worker: one lists its items, and one gathers their outputs. In between it holds nothing,
// and `unmetNeeds` counts its open items. A map that `follows` another waits only for that one to list its items.

/** Queues a map's items. `same` says for each whether an earlier generation had that value there; such rows are loaded. */
export function expandMap(snapshot: Snapshot, map: Task, same: boolean[]): void {
  const run = snapshot.runOf(map);
  const tasks = snapshot.tasksOf(run.id);
  const graph = snapshot.graph(run);
  const { follows } = graph.tasks.get(map.name)!;
  let open = 0;
  for (const [index, isSame] of same.entries()) {
    const name = itemName(map.name, index);
    const earlier = tasks.get(name);
    if (isSame && earlier?.state === "succeeded") continue;
    const item = Object.assign(earlier ?? {}, pendingTask(run, name, map.queue, earlier?.turn));
    tasks.set(name, item);
    if (follows === undefined) queueTask(snapshot, item);
    else followItem(snapshot, item, tasks.get(itemName(follows, index))!);
    open++;
  }
  if (graph.followers.has(map.name)) {
    snapshot.editTask(map, { passed: true });
    snapshot.agenda.listedMaps.push(map);
  }
  snapshot.editTask(map, { handle: same.length, worker: null, waits: true, unmetNeeds: open });
  snapshot.recordTask(map, "progress");
  if (open === 0) closeMap(snapshot, map);
}

/** Starts or ends an item by how the one that it follows ended. Until then it is pending, with one unmet need. */
export function followItem(snapshot: Snapshot, item: Task, followed: Task): void {
  snapshot.editTask(item, { unmetNeeds: isFinalTask(followed.state) ? 0 : 1 });
  if (item.unmetNeeds > 0) return;
  // A map succeeds with failed items only if someone marked it so, to have the run go on.
  const isVouched =
    didFail(followed.state) &&
    snapshot.task({ ...item, name: definedName(followed.name) })?.state === "succeeded";
  const fate = fateOfItem(
    snapshot.definitionOf(item),
    isVouched ? { ...followed, state: "succeeded" } : followed,
  );
  if (fate === "run") queueTask(snapshot, item);
  else endTask(snapshot, item, fate);
}

/** Its last item has ended. */
export function closeMap(snapshot: Snapshot, map: Task): void {
  if (map.stop !== null) return endTask(snapshot, map, "cancelled");
  snapshot.editTask(map, { waits: false });
  offerTask(snapshot, map);
}
