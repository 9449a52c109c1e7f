import { dateIn, timeIn } from "../../model/calendar/zones.ts";
import type { RunJson } from "../http/run-json.ts";
import { durationText } from "../../model/text/words.ts";
import type { Wire } from "./client.ts";
import { lines, listing, table } from "./print.ts";
import { itemLabel, itemsText } from "../../model/runs/items.ts";
import type { Json } from "../../model/json.ts";

export type ShownRun = Wire<RunJson>;
type ShownTask = NonNullable<ShownRun["tasks"]>[number];

export function localZone(): string {
  return Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/** In the reader's zone. */
export function localTime(iso: string | null): string {
  return iso ? `${dateIn(new Date(iso), localZone())} ${timeIn(new Date(iso), localZone())}` : "";
}

/** A run's date and slot are in its own zone, and never shift. */
function when({ date, slot, timezone }: ShownRun): string {
  return slot ? `${date} ${timeIn(new Date(slot), timezone)}` : date;
}

export function runTitle(run: ShownRun): string {
  const details = [when(run), run.partition, Number(run.id) > 0 && `run ${run.id}`];
  return `${run.pipeline} (${details.filter(Boolean).join(", ")})`;
}

function took({ startedAt, finishedAt }: Pick<ShownRun, "startedAt" | "finishedAt">): string {
  return startedAt && finishedAt ? durationText(Date.parse(finishedAt) - Date.parse(startedAt)) : "";
}

function stateOf({ state, stale, partial }: ShownRun): string {
  return [state, stale && "stale", partial && "partial"].filter(Boolean).join(", ");
}

export function taskNote({ state, error, progress, waitingFor, items }: ShownTask): string {
  const share =
    state === "running" && progress?.total && `${Math.floor((100 * (progress.done ?? 0)) / progress.total)}%`;
  const problem = state === "running" ? undefined : error?.split("\n", 1)[0];
  return (
    problem ?? (items && itemsText(items)) ?? waitingFor ?? [share, progress?.text].filter(Boolean).join(" ")
  );
}

export function runText(run: ShownRun): string {
  const facts = [
    run.generation > 1 && `generation ${run.generation}`,
    run.startedBy && `started by ${run.startedBy}`,
    took(run) && `took ${took(run)}`,
    run.deadline && `due ${localTime(run.deadline)}`,
  ].filter(Boolean);
  const tasks = (run.tasks ?? []).map((task) => [
    `  ${task.name}`,
    task.warned ? "warning" : task.state,
    task.attempts > 1 ? `${task.attempts} attempts` : "",
    took(task),
    taskNote(task),
  ]);
  return lines(`${runTitle(run)}: ${stateOf(run)}`, run.reason, facts.join(", "), table(tasks));
}

export type ShownItem = ShownTask & { item: Json };

export function itemsTable(items: ShownItem[]): string {
  const rows = items.map((one) => [
    one.name,
    itemLabel(one.item),
    one.state,
    String(one.attempts),
    took(one),
    taskNote(one),
  ]);
  return listing(["TASK", "ITEM", "STATE", "ATTEMPTS", "TOOK", "NOTE"], rows, "No items.");
}

export function runsTable(runs: ShownRun[]): string {
  const rows = runs.map((run) => {
    const id = Number(run.id) > 0 ? run.id : "new";
    return [id, run.pipeline, when(run), run.partition, stateOf(run), took(run), run.reason];
  });
  return listing(["RUN", "PIPELINE", "WHEN", "PARTITION", "STATE", "TOOK", "REASON"], rows, "No runs.");
}
