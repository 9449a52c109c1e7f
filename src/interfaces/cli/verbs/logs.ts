import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../../../model/errors.ts";
import type { LoggedAttempt } from "../../../operations/runs/logs.ts";
import type { LogLine } from "../../../scheduler/index.ts";
import { type ApiClient, path } from "../client.ts";
import { findTypedRun, RUN_ARGUMENTS, textOption } from "../run-arguments.ts";
import { runTitle, type ShownRun } from "../run-text.ts";
import type { CliVerb } from "../verb.ts";
import { throughOutages } from "../wait.ts";

const FOLLOW_EVERY = 500;

type Attempt = Omit<LoggedAttempt, "run">;
type Page = Attempt & { next: number } & ({ text: string } | { lines: LogLine[] });
type Which = Partial<Record<"task" | "generation" | "attempt", string | number | true>>;

interface Reading {
  api: ApiClient;
  run: ShownRun;
  grep: string | undefined;
  follow: boolean;
}

function readPage({ api, run, grep, follow }: Reading, which: Which, next?: number): Promise<Page> {
  const read = (): Promise<Page> =>
    grep === undefined
      ? api.get(path`/v1/runs/${run.id}/logs`, { ...which, offset: next ?? 0 })
      : api.get(path`/v1/runs/${run.id}/logs/lines`, { ...which, grep, from: next });
  return follow && next !== undefined ? throughOutages(read) : read();
}

/** One attempt, from its first page to its end. Returns how it stood then. */
async function* printAttempt(reading: Reading, first: Page): AsyncGenerator<string, Attempt> {
  const { task, item, generation, attempt, attempts } = first;
  const which = attempts > 0 ? `attempt ${attempt} of ${attempts}` : "not started";
  yield `${runTitle(reading.run)}: ${task}${item === null ? "" : ` (${item})`}, ${which}\n`;
  let [page, last] = [first, ""];
  for (;;) {
    const text =
      "text" in page ? page.text : page.lines.map((line) => `${line.number}: ${line.text}\n`).join("");
    if (text) yield (last = text);
    const atEnd = "text" in page ? page.next >= page.bytes : !text || page.next > page.lineCount;
    if (atEnd && !(reading.follow && page.running)) break;
    if (atEnd) await sleep(FOLLOW_EVERY);
    page = await readPage(reading, { task, generation, attempt }, page.next);
  }
  if (!last) yield reading.grep === undefined ? "(no log)\n" : "(no line has that text)\n";
  else if (!last.endsWith("\n")) yield "\n";
  if (page.error) yield `Error: ${page.error.split("\n", 1)[0]}\n`;
  if (page.link) yield `${page.link}\n`;
  return page;
}

/** Following waits for a task that has yet to start, and goes on through its retries. */
async function* printLog(reading: Reading, asked: Which, first: Page): AsyncGenerator<string> {
  if (!reading.follow || asked.attempt !== undefined) {
    yield* printAttempt(reading, first);
    return;
  }
  const which = { task: first.task, generation: asked.generation };
  let shown: Attempt | undefined;
  for (let latest = first; ; latest = await throughOutages(() => readPage(reading, which))) {
    const before = shown?.generation === latest.generation ? shown.attempt : undefined;
    if (before !== undefined && latest.attempt > before + 1)
      latest = await readPage(reading, { ...which, generation: latest.generation, attempt: before + 1 });
    const isNew = latest.attempt !== before && (latest.attempts > 0 || latest.finished);
    if (isNew) shown = yield* printAttempt(reading, latest);
    const { finished, attempt, attempts } = isNew ? shown! : latest;
    if (finished && attempt === attempts) return;
    if (!isNew) await sleep(FOLLOW_EVERY);
  }
}

export const logsVerb: CliVerb = {
  name: "logs",
  arguments: RUN_ARGUMENTS,
  summary: "Print a task's log; by default that of the task which failed",
  options: {
    "--task <task>": "another task",
    "--attempt <number>": "an earlier attempt",
    "--generation <number>": "as it was before a rerun",
    "-f, --follow": "keep printing until the task has ended",
    "--grep <text>": "only the lines with this text, in any letter case",
  },
  examples: [
    "logs ingest-hourly",
    "logs ingest-hourly 5 Mar 23:00 load --attempt 1",
    "logs ingest-hourly --follow --grep error",
  ],
  async run(call) {
    const { api, options } = call;
    const { run, task } = await findTypedRun(call);
    const which = { task: options.task ?? task, attempt: options.attempt, generation: options.generation };
    const reading = { api, run, grep: textOption(call, "grep"), follow: options.follow === true };
    if (options.json && reading.follow)
      throw new Refusal("invalid", "--follow prints text, so leave out --json.");
    if (options.json && reading.grep === undefined)
      return { data: await api.get(path`/v1/runs/${run.id}/logs`, which), text: "" };
    const first = await readPage(reading, which);
    return { data: first, text: printLog(reading, which, first) };
  },
};
