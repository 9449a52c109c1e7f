import { SECOND } from "../../src/model/clock.ts";
import { WAIT_JOB } from "../../src/model/runs/wait.ts";
import { clip, count, durationText, firstLine, progressBar, some } from "../../src/model/text/words.ts";
import type { Pipeline, TaskDefinition } from "../../src/model/pipeline.ts";
import { isFinalTask, type TaskDetail } from "../../src/model/task.ts";
import { failedAndRunning, stateEmoji, stateWord, tallyText } from "../run-text.ts";
import { type Absent, bold, join, link, md, type Text, time } from "../text.ts";
import { itemsText, totalOf } from "../../src/model/runs/items.ts";

/** Up to this many tasks get a line each. A larger run shows counts, what failed and what is running. */
const ALL_LISTED = 15;
const LISTED_OF_A_KIND = 5;

export function taskLines(pipeline: Pipeline, tasks: TaskDetail[], zone: string): (Text | Absent)[] {
  const definitions = new Map(pipeline.tasks.map((task) => [task.name, task]));
  const unfinished = new Set(tasks.filter((task) => !isFinalTask(task.state)).map((task) => task.name));
  const labelOf = (name: string): string => clip(definitions.get(name)?.label ?? name, 80);
  const line = (task: TaskDetail): Text => {
    const definition = definitions.get(task.name);
    const awaited = (definition?.needs ?? []).filter((need) => unfinished.has(need)).map(labelOf);
    const label = task.state === "failed" && !task.warned ? bold(labelOf(task.name)) : labelOf(task.name);
    return join([
      md`${task.warned ? "⚠️" : stateEmoji(task.state)} ${label}`,
      ...details(task, definition, awaited, zone),
      task.link && link(task.link, linkLabel(definition)),
    ]);
  };
  if (tasks.length <= ALL_LISTED) return tasks.map(line);

  const done = tasks.length - unfinished.size;
  return [
    unfinished.size > 0 &&
      `${progressBar(done, tasks.length)} · ${count(done)} of ${count(tasks.length)} tasks done`,
    tallyText(tasks.map((task) => task.state)),
    ...failedAndRunning(tasks, LISTED_OF_A_KIND, line),
  ];
}

function linkLabel(definition: TaskDefinition | undefined): string {
  const type = definition?.job.type ?? "";
  const platform = { airflow: "Airflow", oozie: "Oozie", emr: "EMR", lambda: "Lambda" }[type];
  return platform ? `Open in ${platform}` : "Open the job";
}

function details(
  task: TaskDetail,
  definition: TaskDefinition | undefined,
  awaited: string[],
  zone: string,
): (Text | Absent)[] {
  const { state, attempts, startedAt, finishedAt, progress, items } = task;
  const took = startedAt && finishedAt ? finishedAt.getTime() - startedAt.getTime() : 0;
  const said = items ? itemsText(items) : progress?.text && firstLine(progress.text);
  const { done = 0, total } = items ? { done: items.succeeded, total: totalOf(items) } : (progress ?? {});
  const bar = total ? progressBar(done, total) : "";
  const error = task.error && firstLine(task.error);
  switch (state) {
    case "pending":
      return [awaited.length > 0 ? `after ${some(awaited, awaited.length > 3 ? 2 : 3)}` : "pending"];
    case "queued":
      if (!task.parkedOn) return ["queued"];
      if (task.parkedOn.startsWith("hold:")) return ["queued for an outside alert to resolve"];
      return [`queued for ${task.parkedOn.split(":")[0] === "pause" ? "a pause to end" : "a free place"}`];
    case "running":
      return [
        task.stop
          ? "stopping"
          : bar || (task.waitingFor ? `waiting for ${firstLine(task.waitingFor)}` : "running"),
        said,
        attempts > 1 && `attempt ${attempts}`,
      ];
    case "retrying":
      return [
        md`retrying${task.dueAt && md` at ${time(task.dueAt, zone)}`}`,
        `${task.failures} of ${(definition?.retries ?? 0) + 1} tries used`,
        error,
      ];
    case "succeeded":
      return [took >= SECOND ? `done in ${durationText(took)}` : "done", said];
    case "failed":
      if (task.warned) return [`warning: ${error}`];
      if (items && error) return [error];
      return [`failed${attempts > 1 ? ` ${attempts} times` : ""}${error ? `: ${error}` : ""}`];
    case "skipped":
      if (definition?.job.type === WAIT_JOB && error) return [`skipped: ${error}`];
      return [
        definition?.when !== undefined && task.readyAt && !task.passed
          ? "skipped: its condition did not hold"
          : "skipped",
      ];
    case "upstream_failed":
    case "cancelled":
      // A step of a chain may have run for all items but one.
      if (state === "upstream_failed" && items?.upstream_failed) return [said];
      return [stateWord(state), items && said];
  }
}
