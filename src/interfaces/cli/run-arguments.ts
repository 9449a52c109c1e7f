import { dateIn } from "../../model/calendar/zones.ts";
import { Refusal } from "../../model/errors.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { readRunWords, type RunWords } from "../../model/grammar/runs.ts";
import { type ApiClient, path } from "./client.ts";
import { localZone, runsTable, type ShownRun } from "./run-text.ts";
import type { VerbCall } from "./verb.ts";
import { readMoment } from "../../model/grammar/windows.ts";
import { partitionWord } from "../../model/partition.ts";

// Finds the runs that a command's words name, by the same grammar as Slack's commands.

export const RUN_ARGUMENTS = "<pipeline-or-run-id> [when-and-{partition}...]";
export const WHY_OPTION = { "--why <reason>": "for the audit trail" };
export const PAGE_OPTIONS = {
  "--limit <count>": "how many (default 20)",
  "--cursor <cursor>": "go on from an earlier page",
};

/** Dates are read against the server's clock, since a demo runs on a simulated one. */
export async function serverTime(api: ApiClient): Promise<Date> {
  return new Date((await api.get<{ now: string }>("/v1/server")).now);
}

export function textOption({ options }: VerbCall, name: string): string | undefined {
  const value = options[name];
  return typeof value === "string" ? value : undefined;
}

export async function momentOption(call: VerbCall, name: string): Promise<Date | undefined> {
  const typed = textOption(call, name);
  return typed === undefined ? undefined : readMoment(typed, await serverTime(call.api), localZone(), name);
}

export async function readTypedRun(call: VerbCall): Promise<RunWords & { pipeline: string }> {
  const [typed = "", ...rest] = call.words;
  const [now, { name, tasks }] = await Promise.all([
    serverTime(call.api),
    call.api.get<Pipeline>(path`/v1/pipelines/${typed}`),
  ]);
  const read = readRunWords([name, ...rest.flatMap((word) => word.split(/\s+/))], {
    today: dateIn(now, localZone()),
    tasksOf: (pipeline) => (pipeline === name.toLowerCase() ? tasks.map((task) => task.name) : undefined),
  });
  return { ...read, pipeline: name, why: textOption(call, "why") ?? read.why };
}

export async function findTypedRuns(
  call: VerbCall,
  more: { allFailed?: "true" } = {},
): Promise<RunWords & { runs: ShownRun[] }> {
  const [first = "", ...rest] = call.words;
  if (/^\d+$/.test(first)) {
    const run = await call.api.get<ShownRun>(path`/v1/runs/${first}`);
    const words: RunWords =
      rest.length > 0
        ? await readTypedRun({ ...call, words: [run.pipeline, ...rest] })
        : { downstream: false, exclude: [], why: textOption(call, "why") };
    const extra = words.date ?? words.time ?? words.partition;
    if (extra) throw new Refusal("invalid", `A run id names one run, so "${extra}" means nothing after it.`);
    return { ...words, runs: [run] };
  }
  const words = await readTypedRun(call);
  const { pipeline, date, to, time, partition } = words;
  const query = { date, to, time, partition, night: words.night ? "true" : undefined, ...more };
  const { runs } = await call.api.get<{ runs: ShownRun[] }>(path`/v1/pipelines/${pipeline}/runs`, query);
  if (runs.length > 0) return { ...words, runs };
  const asked = [date, to && `to ${to}`, time, partition].filter(Boolean).join(" ");
  const hint = asked ? `for ${asked}. "signalbox backfill" creates past ones.` : "yet.";
  throw new Refusal("not_found", `${pipeline} has no run ${hint}`);
}

export async function findTypedRun(call: VerbCall): Promise<RunWords & { run: ShownRun }> {
  const { runs, ...words } = await findTypedRuns(call);
  if (runs.length === 1) return { ...words, run: runs[0]! };
  const choices = runsTable(runs.slice(0, 30));
  throw new Refusal(
    "invalid",
    `That is ${runs.length} runs. Add a time or a ${partitionWord()}, or give the run's id.\n${choices}`,
  );
}
