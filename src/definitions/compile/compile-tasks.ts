import { LIMITS } from "../../model/limits.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { check, checkEachKey } from "../schemas/issues.ts";
import { taskSchema } from "../schemas/pipeline-schema.ts";
import { isMapping, type PipelineSource, type ReportProblem, within } from "../source.ts";
import {
  checkTemplates,
  type Names,
  type TemplateFacts,
  templateNames,
} from "../templates/template-check.ts";
import { CODE_JOB, compileJob, innerJob, type JobTypes, templatedSettings } from "./compile-job.ts";
import { cycleProblem, orderByParents } from "./graph.ts";
import * as field from "../schemas/fields.ts";
import { varNames, type Vars } from "../shared/vars.ts";
import { checkFlow, withFollowed, withItem } from "./check-flow.ts";
import { checkWait } from "./check-wait.ts";

const PRINTING_JOBS = ["script", "python", CODE_JOB];

/** Parents first. `report` is for paths under `tasks`. */
export function compileTasks(
  { spec, code, vars = {} }: PipelineSource,
  facts: Omit<TemplateFacts, "tasks">,
  jobTypes: JobTypes,
  report: ReportProblem,
): TaskDefinition[] {
  const specs = isMapping(spec.tasks) ? spec.tasks : {};
  const taskNames = Object.keys(specs);
  if (taskNames.length === 0 || taskNames.length > LIMITS.tasksInPipeline) {
    report([], sizeProblem(spec.tasks, taskNames.length));
    return [];
  }
  const names = templateNames({ ...facts, tasks: taskNames });
  const tasks = new Map<string, TaskDefinition>();
  let suggestions = 20;
  for (const [name, written] of Object.entries(specs)) {
    const task = compileTask(name, written, code.has(name), names, jobTypes, within(report, name));
    tasks.set(name, task);
    checkKey(task.concurrencyKey, names, vars, within(report, name, "concurrencyKey"));
    task.needs.forEach((need, index) => {
      if (Object.hasOwn(specs, need)) return;
      let hint = "";
      if (need.includes(",")) hint = ` For several, write [${need}].`;
      else if (suggestions-- > 0) hint = didYouMean(need, taskNames);
      report(
        task.cleansUp?.includes(need)
          ? [name, "cleansUp"]
          : task.follows === need
            ? [name, "follows"]
            : [name, "needs", index],
        `There is no task "${need}".${hint}`,
      );
    });
  }
  for (const { name, follows } of tasks.values()) {
    if (follows !== undefined && tasks.has(follows) && tasks.get(follows)!.forEach === undefined)
      report([name, "follows"], `${follows} has no "forEach", so it has no items to follow. Use "needs".`);
  }
  const { order, cycles } = orderByParents(new Map([...tasks].map(([name, task]) => [name, task.needs])));
  for (const cycle of cycles) report([cycle[0] ?? "", "needs"], cycleProblem("tasks", cycle));
  return order.flatMap((name) => tasks.get(name) ?? []);
}

function checkKey(key: unknown, names: ReadonlyMap<string, Names>, vars: Vars, report: ReportProblem): void {
  if (key === undefined) return;
  const early = "A key is worked out before any task runs, so it can read only the run's own values.";
  const plainVars = varNames(vars, { early: true });
  checkTemplates(
    key,
    withItem(
      new Map([
        ...names,
        ["tasks", early],
        ["parent", early],
        ["isLatest", early],
        ["cursor", early],
        ["run", "A key that differs for each run cannot limit runs together."],
        ["vars", plainVars],
      ]),
      early,
    ),
    report,
  );
}

function sizeProblem(written: unknown, count: number): string {
  if (count > 0) return `It has ${count} tasks. The limit is ${LIMITS.tasksInPipeline}.`;
  if (Array.isArray(written))
    return 'It must be a mapping of names to tasks, not a list: write "load:" in place of "- name: load".';
  return "A pipeline needs at least one task.";
}

function compileTask(
  name: string,
  written: unknown,
  hasCode: boolean,
  names: ReadonlyMap<string, Names>,
  jobTypes: JobTypes,
  report: ReportProblem,
): TaskDefinition {
  check(field.name, name, report);
  const spec = isMapping(written) ? written : {};
  if (written !== null && !isMapping(written))
    report([], 'It must be a mapping with a job, such as "script: ./run.sh".');
  const { observe, ...fields } = checkEachKey(taskSchema, spec, report);
  const found = compileJob(
    spec,
    { hasCode, observe },
    jobTypes,
    isMapping(written ?? {}) ? report : () => {},
  );
  const job = found ?? { type: "", settings: null };

  const { follows } = fields;
  const ofItem = fields.forEach === undefined ? names : withItem(names, true);
  const own = follows === undefined ? ofItem : withFollowed(names);
  const reads = [
    ...checkFlow(fields, names, report),
    ...checkTemplates(templatedSettings(job, jobTypes), own, within(report, job.type)),
    ...checkTemplates(fields.env, own, within(report, "env")),
  ];
  // Reading a task's output makes the dependency, as passing its handle does in TypeScript.
  const readTasks = reads.flatMap(([root, task]) => (root === "tasks" && task && task !== "*" ? task : []));
  const needs = [
    ...new Set([
      ...fields.needs,
      ...Object.values(fields.inputs),
      ...readTasks,
      ...(fields.cleansUp ?? []),
      ...(follows ? [follows] : []),
    ]),
  ];
  if (follows !== undefined && [...readTasks, ...Object.values(fields.inputs)].includes(follows))
    report(
      ["follows"],
      `Its items start before ${follows} has ended. Read "followed" for the same item's output.`,
    );

  if (fields.concurrencyKey !== undefined) {
    if (fields.concurrency === undefined && !fields.rate)
      report(["concurrencyKey"], 'It needs "concurrency" or "rate".');
  }
  if (fields.poolSlots > 1 && fields.pool === undefined) report(["poolSlots"], 'It needs a "pool".');
  if (fields.if === "failure" && needs.length === 0)
    report(["if"], 'With no "needs" there is no failure to follow, so it would never run.');
  if (fields.cleansUp?.length && needs.every((need) => fields.cleansUp!.includes(need)))
    report(
      ["cleansUp"],
      'It runs as soon as the set-up ends. Put the work in between in "needs".',
      "warning",
    );
  const inner = innerJob(job, jobTypes);
  if (
    inner.type === "script" &&
    /\{\{\s*(date|slot|period|previous|previousRun|isLatest|partition|params|vars|item|index|tasks|cursor|followed|run\.id)\b/.test(
      JSON.stringify(inner.settings),
    )
  ) {
    report(
      [job.type],
      'A script line is never templated. Put the template in "env" and use "$NAME" here.',
      "warning",
    );
  }
  // Other jobs' logs are Signalbox's own words, and a default may give the key to every task.
  if (!PRINTING_JOBS.includes(job.type)) delete fields.onPrint;
  return checkWait({ name, ...fields, ...(follows && { forEach: [] }), needs, job }, report);
}
