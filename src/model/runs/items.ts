// A task with `forEach` is a map. Each of its items is a task of its own, named as in `load[3]`.
import { isJsonObject, type Json, stringifyJson } from "../json.ts";
import type { TaskState } from "../task.ts";
import { clip, count, firstLine, plural } from "../text/words.ts";

export function itemName(map: string, index: number): string {
  return `${map}[${index}]`;
}

/** No name in a definition may hold a bracket. */
export function isItem(name: string): boolean {
  return name.endsWith("]") && /\[\d+\]$/.test(name);
}

/** The name under which a task is defined: for an item, that of its map. */
export function definedName(name: string): string {
  return isItem(name) ? name.slice(0, name.lastIndexOf("[")) : name;
}

export function indexOf(name: string): number | undefined {
  return isItem(name) ? Number(name.slice(name.lastIndexOf("[") + 1, -1)) : undefined;
}

/** What people would call an item, on one line. */
export function itemLabel(item: Json): string {
  const named = isJsonObject(item) ? (item.name ?? item.id ?? item.key ?? item) : item;
  const text = typeof named === "string" && named.trim() !== "" ? named : stringifyJson(named);
  return clip(text.replace(/\s+/g, " "), 40);
}

export type ItemCounts = Partial<Record<TaskState, number>>;

export function totalOf(counts: ItemCounts): number {
  return Object.values(counts).reduce((sum, some) => sum + some, 0);
}

const TOLD: TaskState[] = [
  "failed",
  "running",
  "retrying",
  "queued",
  "pending",
  "upstream_failed",
  "cancelled",
  "skipped",
];

/** "97 of 100 items done, 2 failed, 1 running". */
export function itemsText(counts: ItemCounts): string {
  const [done, total] = [counts.succeeded ?? 0, totalOf(counts)];
  if (done === total) return total === 0 ? "no items" : plural(total, "item");
  const others = TOLD.flatMap((state) =>
    counts[state]
      ? `${count(counts[state])} ${state === "upstream_failed" ? "held up by a failure" : state}`
      : [],
  );
  return [`${count(done)} of ${plural(total, "item")} done`, ...others].join(", ");
}

export interface FailedItem {
  name: string;
  label: string;
  error: string | null;
}

/** A map's error, from the first of its `failed` items: a line that sums them up, then one for each, with its cause if that differs. */
export function failedItemsText(first: FailedItem[], failed: number, total: number, isOver = true): string {
  const labels = first.slice(0, 3).map(({ label }) => label);
  const more = failed > labels.length ? ` and ${count(failed - labels.length)} more` : "";
  const cause = ({ error }: FailedItem): string => firstLine(error ?? "");
  const summary = `${count(failed)} of ${plural(total, "item")} failed${isOver ? "" : " so far"} (${labels.join(", ")}${more}): ${cause(first[0]!)}`;
  const lines = first.map((item) => {
    const isNews = cause(item) !== cause(first[0]!);
    return `${item.name} ${item.label}${isNews ? `: ${clip(cause(item), 80)}` : ""}`;
  });
  if (failed > first.length) lines.push(`…and ${count(failed - first.length)} more`);
  return [summary, ...lines].join("\n");
}
