import { parseDate } from "../../../model/calendar/typed-dates.ts";
import { dateIn } from "../../../model/calendar/zones.ts";
import type { HistoryJson, LineageJson } from "../../http/routes/pipelines.ts";
import type { ReasonJson } from "../../http/run-json.ts";
import { durationText } from "../../../model/text/words.ts";
import { matchesPattern } from "../../../model/text/pattern.ts";
import type { Dependency, Pipeline } from "../../../model/pipeline.ts";
import type { Definitions } from "../../../operations/pipelines/diff.ts";
import { logsVerb } from "./logs.ts";
import { path, type Wire } from "../client.ts";
import { findTypedRun, PAGE_OPTIONS, RUN_ARGUMENTS, serverTime, textOption } from "../run-arguments.ts";
import {
  itemsTable,
  localZone,
  runsTable,
  runText,
  runTitle,
  type ShownItem,
  type ShownRun,
} from "../run-text.ts";
import { lines, listing, table } from "../print.ts";
import type { CliVerb } from "../verb.ts";
import { outcomeOf, WAIT_OPTION } from "../wait.ts";
import { openDaysText, parentInWords, scheduleText } from "../../../model/schedules/in-words.ts";
import { isLabelKind, labelsOf } from "../../../model/labels.ts";
import { splitTarget } from "../../../model/grammar/targets.ts";

function causeLines(causes: Wire<ReasonJson>[], indent = ""): string[] {
  return causes.flatMap((cause) => [`${indent}└ ${cause.text}`, ...causeLines(cause.causes, `${indent}  `)]);
}

function startsOn(pipeline: Pipeline): string | undefined {
  const { schedule, period, on } = pipeline;
  if (schedule)
    return "value" in schedule ? `by ${schedule.value}${openDaysText(schedule)}` : scheduleText(pipeline);
  return period ? `each ${period}` : on.map((event) => `on ${event}`).join(", ");
}

function lineageText({ nodes, edges, omitted }: Wire<LineageJson>): string {
  const place = (node: (typeof nodes)[number]): number => (node.side === "upstream" ? -1 : 1) * node.distance;
  const rows = nodes
    .toSorted((a, b) => place(a) - place(b))
    .map(({ name, side, team, latest }) => [
      side === "self" ? "this" : side,
      name,
      team,
      latest && `${latest.state} (${latest.date})`,
      edges
        .flatMap(({ to, dependency }) =>
          to === name ? parentInWords(dependency as unknown as Dependency) : [],
        )
        .join(", "),
    ]);
  const more = omitted > 0 ? `\n…and ${omitted} further away.` : "";
  return table([["SIDE", "PIPELINE", "TEAM", "LATEST", "AFTER"], ...rows]) + more;
}

export const lookVerbs: CliVerb[] = [
  {
    name: "why",
    arguments: RUN_ARGUMENTS,
    summary: "Explain why a run waits or failed, down to the root cause",
    examples: ["why viewership-report", "why client-export yesterday louisville"],
    async run(call) {
      const { run } = await findTypedRun(call);
      const data = await call.api.get<{ summary: string; causes: Wire<ReasonJson>[] }>(
        path`/v1/runs/${run.id}/why`,
      );
      return { data, text: [data.summary, ...causeLines(data.causes)].join("\n") };
    },
  },
  {
    name: "show",
    arguments: RUN_ARGUMENTS,
    summary: "Show a run and its tasks",
    options: {
      ...WAIT_OPTION,
      "--items <task>": "list the items of a task with forEach",
      "--state <state>": "only the items in this state",
      ...PAGE_OPTIONS,
    },
    examples: [
      "show ingest-hourly yesterday 03:00",
      "show 1207 --wait",
      "show 1207 --items load --state failed",
    ],
    async run(call) {
      const { run } = await findTypedRun(call);
      if (call.options.wait) return outcomeOf(call.api, run.id);
      const task = textOption(call, "items");
      if (task !== undefined) {
        const { state, limit = "20", cursor } = call.options;
        const where = path`/v1/runs/${run.id}/tasks/${task}/items`;
        const data = await call.api.get<{ items: ShownItem[]; next: string | null }>(where, {
          state,
          limit,
          cursor,
        });
        return { data, text: lines(itemsTable(data.items), data.next && `More: --cursor ${data.next}`) };
      }
      const data = await call.api.get<ShownRun>(path`/v1/runs/${run.id}`);
      return { data, text: runText(data) };
    },
  },
  logsVerb,
  {
    name: "history",
    arguments: "<pipeline> [{partition}...]",
    summary: "List a pipeline's recent runs",
    options: { "--limit <count>": "how many (default 20)" },
    async run({ api, words: [pipeline = "", ...key], options: { limit } }) {
      const query = { partition: key.join(" "), limit };
      const data = await api.get<Wire<HistoryJson>>(path`/v1/pipelines/${pipeline}/history`, query);
      const usually =
        data.typicalDuration === null ? "" : `, usually in ${durationText(data.typicalDuration)}`;
      const totals = data.runs.length > 0 && `${data.succeeded} of ${data.runs.length} succeeded${usually}.`;
      return { data, text: lines(runsTable(data.runs), totals, data.next && `Next: ${runTitle(data.next)}`) };
    },
  },
  {
    name: "lineage",
    arguments: "<pipeline>",
    summary: "Show what a pipeline depends on, and what depends on it",
    options: { "--depth <steps>": "only this far" },
    async run({ api, words: [pipeline = ""], options: { depth } }) {
      const data = await api.get<Wire<LineageJson>>(path`/v1/pipelines/${pipeline}/lineage`, { depth });
      return { data, text: lineageText(data) };
    },
  },
  {
    name: "runs",
    arguments: "[pipeline]",
    summary: "List runs, newest first",
    options: {
      "--state <state>": "such as failed or running",
      "--date <date>": "such as yesterday or 5 Mar",
      ...PAGE_OPTIONS,
    },
    async run(call) {
      const { limit = 20, cursor } = call.options;
      const typed = textOption(call, "date");
      const date = typed && (parseDate(typed, dateIn(await serverTime(call.api), localZone())) ?? typed);
      const state = textOption(call, "state")?.toLowerCase();
      const query = { pipeline: call.words[0], state, date, limit, cursor };
      const data = await call.api.get<{ runs: ShownRun[]; next: string | null }>("/v1/runs", query);
      return { data, text: lines(runsTable(data.runs), data.next && `For more, add --cursor ${data.next}`) };
    },
  },
  {
    name: "pipelines",
    arguments: "[pattern]",
    examples: ["pipelines ingest", "pipelines team:analytics", "pipelines tag:tier1"],
    summary: "List the registered pipelines",
    async run({ api, words: [pattern = "*"] }) {
      const all = (await api.get<Definitions>("/v1/pipelines")).pipelines;
      const { prefix = "", name: label } = splitTarget(pattern);
      const pipelines = all.filter((each) =>
        isLabelKind(prefix)
          ? labelsOf(each, prefix).some((own) => matchesPattern(label, own))
          : matchesPattern(pattern.includes("*") ? pattern : `*${pattern}*`, each.name),
      );
      const rows = pipelines.map((each) => [
        each.name,
        each.team,
        startsOn(each),
        each.after.map(parentInWords).join(", "),
      ]);
      const text = listing(
        ["PIPELINE", "TEAM", "STARTS", "AFTER"],
        rows,
        `No pipeline matches "${pattern}".`,
      );
      return { data: { pipelines }, text };
    },
  },
];
