import type { World } from "../../model/catalog.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { isSlotted, parentsOf } from "../../model/schedules/schedule-of.ts";
import { type ReportProblem, within } from "../source.ts";
import { checkTemplates, parentNames } from "../templates/template-check.ts";
import { type JobTypes, templatedSettings } from "./compile-job.ts";
import { tasksAbove } from "../../model/runs/dependencies.ts";

/** What `{{ parent.… }}` can read is known only once the parents are. */
export function checkParentReads(
  pipeline: Pipeline,
  pipelines: World["pipelines"],
  jobTypes: JobTypes,
  report: ReportProblem,
): void {
  const [parent] = parentsOf(pipeline, pipelines);
  if (pipeline.after.length === 0) return;
  const names = isSlotted(pipeline, pipelines)
    ? 'A run with a slot may need many parent runs, so it has no "parent". Only a pipeline that runs "after" an ad hoc one does.'
    : parent && parentNames(parent, endedTasks(pipeline, parent));
  if (!names) return;
  for (const { name, job, label: _label, ...rest } of pipeline.tasks) {
    const templates = { ...rest, [job.type]: templatedSettings(job, jobTypes) };
    checkTemplates(templates, new Map([["parent", names]]), within(report, "tasks", name), [], readsParent);
  }
}

/** The parent's tasks that are sure to have ended when its follower starts. */
function endedTasks({ after }: Pipeline, { tasks }: Pipeline): Set<string> {
  return tasksAbove(
    tasks,
    after.flatMap(({ task }) => task ?? tasks.map(({ name }) => name)),
  );
}

/** With a `default`, a missing value is no failure. */
function readsParent([root]: string[], filters: string[]): boolean {
  return root === "parent" && filters[0] !== "default";
}
