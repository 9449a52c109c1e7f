import { createReadStream } from "node:fs";
import { text } from "node:stream/consumers";
import type { RerunJson } from "../../http/run-json.ts";
import { Refusal } from "../../../model/errors.ts";
import { isJsonObject, parseJson } from "../../../model/json.ts";
import { pauseName } from "../../../model/pause.ts";
import type { RunWords } from "../../../model/grammar/runs.ts";
import { path, type Wire } from "../client.ts";
import { findTypedRuns, readTypedRun, RUN_ARGUMENTS, textOption, WHY_OPTION } from "../run-arguments.ts";
import { localTime, runsTable, runTitle, type ShownRun } from "../run-text.ts";
import type { CliVerb, VerbCall, VerbResult } from "../verb.ts";
import { followRuns, outcomeOf, WAIT_OPTION } from "../wait.ts";
import { plural } from "../../../model/text/words.ts";
import { lines } from "../print.ts";

const PARAM = /^[\w.-]+=/;

const KEY_OPTION = {
  "--idempotency-key <key>": "repeating the command with the same key starts nothing more",
};

const CASCADE_OPTIONS = {
  "--downstream": "also every run that depends on it",
  "--exclude <pipelines>":
    "leave these out, separated by commas; they go stale, or are held if they have not started",
  "--later-periods": "also the later periods of a pipeline that depends on its own past",
  "--dry-run": "only list what would run",
  "--preview <token>": "from --dry-run: start nothing unless it is still that plan",
  ...WAIT_OPTION,
  ...KEY_OPTION,
  ...WHY_OPTION,
};

async function cascade(call: VerbCall, where: string, words: RunWords, request: object): Promise<VerbResult> {
  const { downstream = words.downstream, laterPeriods, dryRun, preview, idempotencyKey, wait } = call.options;
  const exclude = [...words.exclude, ...(textOption(call, "exclude")?.match(/[^\s,]+/g) ?? [])];
  const { why } = words;
  const body = { ...request, downstream, exclude, laterPeriods, dryRun, preview, idempotencyKey, why };
  const data = await call.api.post<Wire<RerunJson>>(where, body);
  const waits = Boolean(wait && !dryRun);
  const ids = data.runs.map(({ id }) => id);
  if (waits) data.runs = await followRuns(call.api, ids);
  const count = plural(data.runs.length, "run");
  const succeeded = data.runs.filter(({ state }) => state === "succeeded").length;
  const started = data.repeated ? `This was asked for already. Its ${count}:` : `Started ${count}:`;
  const [stale = [], held = []] = [data.leftStale, data.held].map((left) => [
    ...new Set(left.map(({ run, why }) => `${run.pipeline} (${why})`)),
  ]);
  const carryOn = [...new Set([...data.carryOn.map(({ pipeline }) => pipeline), ...data.followers])].filter(
    (name) => !exclude.includes(name),
  );
  const summary = lines(
    dryRun ? `This would run ${count}:` : waits ? `${succeeded} of ${count} succeeded:` : started,
    runsTable(data.runs),
    stale.length > 0 && `Left stale: ${stale.join(", ")}.`,
    held.length > 0 && `Held: ${held.join(", ")}. Rerun a held run to release it.`,
    carryOn.length > 0 && `Carrying on once their parents succeed: ${carryOn.join(", ")}.`,
    ...data.pauses.map(
      (pause) =>
        `${pauseName(pause)} is paused until ${localTime(pause.endsAt) || "resumed"}${pause.reason ? `: ${pause.reason}` : "."}`,
    ),
    data.newVersions.length > 0 && `With a newer definition than before: ${data.newVersions.join(", ")}.`,
    dryRun &&
      !data.repeated &&
      `To run this and nothing else, replace --dry-run with --preview ${data.preview}`,
  );
  const failed = waits && data.runs.some(({ state }) => state !== "succeeded" && state !== "skipped");
  return { data, text: summary, failed };
}

async function paramsFrom(file: string | undefined): Promise<object> {
  if (file === undefined) return {};
  const params = await text(file === "-" ? process.stdin : createReadStream(file))
    .then(parseJson)
    .catch((error: Error) => {
      // The parser's own message gives either a position or a quote, and the file may hold a secret.
      const cause = /in JSON at position \d+/.test(error.message) ? `: ${error.message}` : "";
      throw new Refusal(
        "invalid",
        error instanceof SyntaxError ? `${file} is not valid JSON${cause}.` : error.message,
      );
    });
  if (isJsonObject(params)) return params;
  throw new Refusal("invalid", `${file} must hold one JSON object, such as {"region": "eu"}.`);
}

export const startVerbs: CliVerb[] = [
  {
    name: "trigger",
    arguments: "<pipeline> [words...]",
    summary: "Start a run, with parameters as key=value",
    options: {
      "--params <file>":
        "parameters as JSON, or - for standard input; keeps secrets out of the shell's history",
      "--partition <key>": "the {partition}{others}",
      "--slot <time>": "the run for this slot, as ISO 8601, rather than an ad hoc one",
      ...WAIT_OPTION,
      ...KEY_OPTION,
      ...WHY_OPTION,
    },
    examples: ["trigger client-export region=eu --wait", "trigger optimise-placement louisville"],
    async run(call) {
      const [typed = "", ...rest] = call.words;
      const pairs = rest.flatMap((word) => (PARAM.test(word) ? [word.split(/=(.*)/s, 2)] : []));
      const words = await readTypedRun({
        ...call,
        words: [typed, ...rest.filter((word) => !PARAM.test(word))],
      });
      if (words.date ?? words.time) {
        const hint = `"signalbox backfill ${words.pipeline} ${words.date ?? "today"}"`;
        throw new Refusal("invalid", `To run a date, use ${hint}, or name one slot with --slot.`);
      }
      const { partition = words.partition, slot, idempotencyKey } = call.options;
      const params = { ...(await paramsFrom(textOption(call, "params"))), ...Object.fromEntries(pairs) };
      const run = await call.api.post<ShownRun & { created: boolean; currentSlot?: string }>(
        path`/v1/pipelines/${words.pipeline}/runs`,
        { params, partition, slot, idempotencyKey, why: words.why },
      );
      if (run.currentSlot) {
        console.error(
          `This ad hoc run satisfies no dependant. For the current slot, add --slot ${run.currentSlot}`,
        );
      }
      if (call.options.wait) return outcomeOf(call.api, run.id);
      const verb = run.created ? "Started" : "There already is";
      return { data: run, text: `${verb} ${runTitle(run)}: ${run.state}` };
    },
  },
  {
    name: "rerun",
    arguments: RUN_ARGUMENTS,
    summary: "Rerun from the failed tasks, and perhaps all that depends on it",
    options: { "--from-task <task>": "this task and those below it", ...CASCADE_OPTIONS },
    examples: [
      "rerun ingest-hourly yesterday 03:00 downstream --dry-run",
      "rerun audience-model 1 Mar to 5 Mar from train --wait",
    ],
    async run(call) {
      const { runs, ...words } = await findTypedRuns(call, { allFailed: "true" });
      const fromTask = call.options.fromTask ?? words.task;
      return cascade(call, "/v1/reruns", words, { runIds: runs.map(({ id }) => id), fromTask });
    },
  },
  {
    name: "backfill",
    arguments: "<pipeline> <dates-and-{partition}...>",
    summary: "Run a range of dates at low priority, creating the runs that do not exist",
    options: CASCADE_OPTIONS,
    examples: [
      "backfill audience-model 1 Mar to 5 Mar --downstream",
      "backfill client-export last week louisville",
    ],
    async run(call) {
      // Two dates side by side can only be a range.
      const typed = call.words.join(" ").replace(/(\d{4}-\d\d-\d\d) (?=\d{4}-\d\d-\d\d)/, "$1 to ");
      const words = await readTypedRun({ ...call, words: typed.split(" ") });
      const { pipeline, date: from, to = from, partition } = words;
      if (!from)
        throw new Refusal("invalid", "Name the dates, such as yesterday, last week or 1 Mar to 5 Mar.");
      if (words.time ?? words.task) {
        throw new Refusal(
          "invalid",
          'A backfill runs whole dates and every task. For less, use "signalbox rerun".',
        );
      }
      return cascade(call, path`/v1/pipelines/${pipeline}/backfill`, words, { from, to, partition });
    },
  },
];
