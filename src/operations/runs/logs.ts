import type { Actor } from "../../model/permissions.ts";
import { Refusal } from "../../model/errors.ts";
import type { Run } from "../../model/run.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { isFinalTask, type ItemDetail, type TaskDetail, type TaskState } from "../../model/task.ts";
import type { Services } from "../../services.ts";
import { StoredLog } from "../../scheduler/index.ts";
import { recordedAttempts } from "../../scheduler/tables/logs.ts";
import { getRun } from "./runs.ts";
import { definedName, indexOf, isItem, itemLabel, totalOf } from "../../model/runs/items.ts";
import { loadItems } from "../../scheduler/tables/tasks/load.ts";

export interface LogsRequest {
  runId: number;
  /** Default: the task that failed, else one that is running, else the last to start. */
  task?: string | undefined;
  /** Default: the latest generation in which the task ran. */
  generation?: number | undefined;
  /** Default: the last. */
  attempt?: number | undefined;
}

/** Which attempt a request means, and how it stands. */
export interface LoggedAttempt {
  run: Run;
  task: string;
  /** What the task is for, if it is an item of a map. */
  item: string | null;
  generation: number;
  attempt: number;
  /** How many attempts that generation made. */
  attempts: number;
  /** Of the log. Both are 0 if the task wrote nothing, or the log has been pruned. */
  bytes: number;
  lineCount: number;
  /** The attempt may still write more. */
  running: boolean;
  /** The task has ended, so no attempt follows in this generation. */
  finished: boolean;
  error: string | null;
  link: string | null;
  /** Every task of the run, to choose another from. */
  tasks: string[];
}

export interface Logs extends LoggedAttempt {
  text: string;
}

/** A log with its middle left out if it is long. */
export async function logs(services: Services, actor: Actor, request: LogsRequest): Promise<Logs> {
  const { found, log } = await openLog(services, actor, request);
  return { ...found, text: await log.excerpt() };
}

export function logFileName({ run, task, attempt }: LoggedAttempt): string {
  return `${run.pipeline}-${run.date}-${task}-${attempt}.log`.replace(/[^\w.-]/g, "_");
}

/** The log as it is now, to be read in pages, searched or streamed. */
export async function openLog(
  services: Services,
  actor: Actor,
  request: LogsRequest,
): Promise<{ found: LoggedAttempt; log: StoredLog }> {
  const { run, tasks } = await getRun(services, actor, request.runId);
  if (tasks.length === 0 && !run.startedAt)
    throw new Refusal("not_found", "This run has no log, since none of its tasks has started.");
  const defined =
    request.task === undefined ? mostTelling(tasks) : named(run, tasks, definedName(request.task));
  const item = await itemOf(services, defined, request.task ?? "");
  const task = item ?? defined;
  if (request.generation !== undefined && request.generation > run.generation) {
    throw new Refusal("not_found", `This run is in generation ${run.generation}; there is no later one.`);
  }
  const recorded = await recordedAttempts(services.db, run.id, task.name);
  // A rerun keeps the tasks that had succeeded, and their logs stay with the generation that ran them.
  const ranNow =
    task.startedAt && run.startedAt && task.startedAt >= run.startedAt && task.state !== "succeeded";
  const generation =
    request.generation ?? (ranNow ? run.generation : (recorded.at(-1)?.generation ?? run.generation));
  const known = recorded.filter((row) => row.generation === generation);
  const isCurrent = generation === run.generation;
  const attempts = Math.max(known.at(-1)?.attempt ?? 0, isCurrent ? task.attempts : 0);
  const attempt = request.attempt ?? attempts;
  if (attempt > attempts) {
    throw new Refusal("not_found", `${task.name} has no attempt ${attempt}: it made ${attempts}.`);
  }
  const isLatest = isCurrent && attempt === attempts;
  const running = isLatest && task.state === "running";
  // Opened after the task was read, so the log of an attempt that is not running is complete.
  const log = await StoredLog.open(services.db, { runId: run.id, task: task.name, generation, attempt });
  const found = {
    run,
    task: task.name,
    item: item ? itemLabel(item.item) : null,
    generation,
    attempt,
    attempts,
    bytes: log.bytes,
    lineCount: await log.lineCount(),
    running,
    finished: !isCurrent || isFinalTask(task.state),
    error: known.find((row) => row.attempt === attempt)?.error ?? (isLatest ? task.error : null),
    link: isLatest ? task.link : null,
    tasks: tasks.map(({ name }) => name),
  };
  return { found, log };
}

const TELLING_ITEMS: TaskState[] = ["failed", "retrying", "running", "succeeded", "cancelled"];

/** A map writes no log, so it stands for the item that was asked for, or else for one that tells most. */
async function itemOf({ db }: Services, map: TaskDetail, typed: string): Promise<ItemDetail | undefined> {
  if (!isItem(typed)) {
    const state = TELLING_ITEMS.find((one) => map.items?.[one]);
    return state && (await loadItems(db, map, { states: [state], limit: 1 }))[0];
  }
  const [item] = await loadItems(db, map, { from: indexOf(typed), limit: 1 });
  if (item && indexOf(item.name) === indexOf(typed)) return item;
  const total = totalOf(map.items ?? {});
  throw new Refusal(
    "not_found",
    `There is no ${typed}: ${map.name} has ${total > 0 ? `items 0 to ${total - 1}` : "no items"}.`,
  );
}

function mostTelling(tasks: TaskDetail[]): TaskDetail {
  const started = tasks
    .filter((task) => task.startedAt)
    .sort((a, b) => Number(a.startedAt) - Number(b.startedAt));
  const task =
    tasks.find(({ state, warned }) => state === "failed" && !warned) ??
    tasks.find(({ warned }) => warned) ??
    tasks.find(({ state }) => state === "retrying" || state === "running") ??
    started.at(-1) ??
    tasks[0];
  if (!task) throw new Refusal("not_found", "This run's details are no longer kept.");
  return task;
}

function named(run: Run, tasks: TaskDetail[], typed: string): TaskDetail {
  const task =
    tasks.find(({ name }) => name === typed) ??
    tasks.find(({ name }) => name.toLowerCase() === typed.toLowerCase());
  if (task) return task;
  const names = tasks.map(({ name }) => name);
  throw new Refusal("not_found", `${run.pipeline} has no task "${typed}".${didYouMean(typed, names)}`);
}
