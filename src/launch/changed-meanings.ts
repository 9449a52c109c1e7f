// What a folder written for release 0.1 still may say, but now means something else. CHANGELOG.md has the same steps.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { builtInOptions } from "../built-in.ts";
import { describeAt } from "../definitions/compile/assemble.ts";
import { CODE_JOB } from "../definitions/compile/compile-job.ts";
import { readProjectFiles } from "../definitions/files/project-files.ts";
import type { Problem, Project } from "../definitions/project.ts";
import { isMapping, type Path } from "../definitions/source.ts";
import { syntaxOf } from "../execution/jobs/process/bash.ts";
import { parseCron } from "../model/calendar/cron.ts";
import { ExactNumber } from "../model/json.ts";
import type { Pipeline, TaskDefinition } from "../model/pipeline.ts";
import { ruleOf } from "../model/schedules/schedule-of.ts";
import { MONTHS_IN } from "../model/slot.ts";

type Change = [Path, string];

const PASSED_AS_WRITTEN = new Set<PropertyKey>(["args", "query", "headers", "values"]);

/** A note for each such line in the pipelines that loaded. */
export async function changedMeanings(project: Project): Promise<Problem[]> {
  const { sources } = await readProjectFiles(project.dir, (await builtInOptions()).api);
  const places = new Map(sources.map((place) => [place.source.spec.name, place]));
  const pipelines = new Map(project.pipelines.map((pipeline) => [pipeline.name, pipeline]));
  return project.pipelines.flatMap((pipeline) => {
    const place = places.get(pipeline.name);
    if (!place) return [];
    const lineAt = (path: Path): string =>
      readFileSync(join(project.dir, place.file), "utf8").split("\n")[place.lineOf(path) - 1] ?? "";
    const changes = [
      ...ofSchedule(pipeline, pipelines),
      ...ofCode(pipeline),
      ...ofNumbers(place.source.spec.tasks, ["tasks"], lineAt),
      ...pipeline.tasks.flatMap((task) =>
        [...ofNeeds(task, pipeline), ...ofJob(task)].map(([path, message]): Change => [
          ["tasks", task.name, ...path],
          message,
        ]),
      ),
    ];
    return changes.map(([path, message]): Problem => {
      const where = { file: place.file, line: place.lineOf(path), pipeline: pipeline.name };
      return { ...where, message: describeAt(path, message), severity: "note" };
    });
  });
}

function* ofSchedule(pipeline: Pipeline, pipelines: Map<string, Pipeline>): Generator<Change> {
  const { schedule, period } = pipeline;
  if (period) return;
  if (schedule && "cron" in schedule) {
    const { cadence } = parseCron(schedule.cron);
    if (cadence !== "month" && cadence in MONTHS_IN)
      yield [
        ["schedule"],
        'A run now stands for all the months from one slot to the next, where it stood for one. "period", "previous" and "offset" follow. To keep one month, add "period: month".',
      ];
  }
  const rule = schedule ? null : ruleOf(pipeline, undefined, { pipelines });
  if (rule && "parents" in rule)
    yield [
      ["after"],
      `It no longer runs in a ${rule.cadence} in which no parent has a slot. To keep those runs, add "period: ${rule.cadence}".`,
    ];
}

function* ofCode({ tasks }: Pipeline): Generator<Change> {
  const last = tasks.findLast(({ job }) => job.type === CODE_JOB);
  if (last)
    yield [
      ["tasks", last.name],
      "Code tasks now run in child processes, so they cannot share a module's variables. One that returns NaN, Infinity or an Error fails.",
    ];
}

function* ofNumbers(value: unknown, path: Path, lineAt: (path: Path) => string): Generator<Change> {
  if (value instanceof ExactNumber) {
    yield [
      path,
      `${value.value} now travels as a number with all its digits. If it should be text, quote it.`,
    ];
  } else if (typeof value === "string" && /^-?\d+\.\d*0$/.test(value)) {
    // It has been read as text, so only its line shows whether it had quotes.
    const isBare = lineAt(path)
      .split(/[\s,[\]{}]/)
      .includes(value);
    if (isBare && path.some((key) => PASSED_AS_WRITTEN.has(key)))
      yield [path, `${value} is now passed on as it is written, where it became ${Number(value)}.`];
  } else if (Array.isArray(value) || isMapping(value)) {
    for (const [key, member] of Object.entries(value))
      yield* ofNumbers(member, [...path, Array.isArray(value) ? Number(key) : key], lineAt);
  }
}

function* ofNeeds(task: TaskDefinition, { tasks }: Pipeline): Generator<Change> {
  if (task.if !== "success" || task.needs.length < 2) return;
  const onlyOnFailure = new Set<string>();
  for (const { name, needs, if: condition } of tasks) {
    const follows =
      condition === "success" && needs.length > 0 && needs.every((need) => onlyOnFailure.has(need));
    if (condition === "failure" || follows) onlyOnFailure.add(name);
  }
  const skipped = task.needs.find((need) => onlyOnFailure.has(need));
  if (skipped && !onlyOnFailure.has(task.name))
    yield [
      ["needs"],
      `It now runs when "${skipped}" is skipped and its other needs succeed. To run it only with "${skipped}", let it need that task alone.`,
    ];
}

function* ofJob({ job, timeout, retries, idempotent }: TaskDefinition): Generator<Change> {
  const { type, settings } = job;
  const given = isMapping(settings) ? settings : {};
  if (type === "script" && !given.shell) {
    const run = given.run ?? settings;
    for (const message of typeof run === "string" ? ofScript(run) : [])
      yield [[type], `${message} To keep the old behaviour, write "script: { run: …, shell: sh }".`];
  }
  // The text of a file is not read here, so it may hold several.
  const texts = type === "sql" ? [given.query ?? []].flat() : [];
  const severalInText =
    given.file !== undefined || texts.some((text) => typeof text === "string" && /;\s*\S/.test(text));
  if (type === "sql" && given.check && (severalInText || texts.length > 1))
    yield [[type, "check"], "It now covers every statement that returns rows, where it covered the last."];
  if (type === "sql" && given.transaction === false && severalInText)
    yield [
      [type, "transaction"],
      'On Postgres, the statements of one text now commit one by one. Put "begin" and "commit" around those that belong together.',
    ];
  if (type === "airflow" && given.logicalDate && !given.observe)
    yield [
      [type, "logicalDate"],
      "A date that has a run in Airflow is now run again, where the task used to fail. The account must be able to clear and delete DAG runs.",
    ];
  if ((type === "airflow" || type === "emr") && given.observe && !given.startTimeout)
    yield [
      [type],
      `The task now fails if the job has not appeared an hour after its period.${type === "airflow" ? ' If it may be later, set "startTimeout".' : ""}`,
    ];
  const isPlainGet = typeof settings === "string" || (type === "http" && !sendsSomething(given));
  if (
    (type === "lambda" || (type === "http" && !isPlainGet && !given.cancel)) &&
    timeout &&
    retries &&
    !idempotent
  )
    yield [
      ["timeout"],
      'A call that times out and cannot be stopped is no longer retried. If a repeat is harmless, add "idempotent: true".',
    ];
}

function sendsSomething({ method, json, form, body, callback, poll }: Record<string, unknown>): boolean {
  return (method ?? "GET") !== "GET" || [json, form, body, callback, poll].some((each) => each !== undefined);
}

function* ofScript(script: string): Generator<string> {
  if (script.startsWith("#!")) {
    yield "Its first line now picks the program that runs it.";
    return;
  }
  const nodes = syntaxOf(script);
  const commands = nodes.flatMap(({ type, pos, end }) => (type === "Command" ? script.slice(pos, end) : []));
  const has = (pattern: RegExp): boolean => commands.some((command) => pattern.test(command));
  if (nodes.some((node) => node.type === "Pipeline" && node.commands.length > 1))
    yield 'It now fails when any command of a pipe fails, such as a grep that finds nothing. Add "|| true" where that is expected.';
  if (has(/^wait$/)) yield '"wait" now fails when one of the jobs has failed.';
  if (has(/^echo\b.*\\[abcfnrtv0]/s)) yield 'bash\'s echo does not expand "\\n" and the like: use printf.';
  if (has(/^((export|readonly) +)?E?UID=/)) yield "bash keeps UID and EUID read-only: rename the variable.";
}
