import { plural, some } from "../../../model/text/words.ts";
import { CAUSE_LABELS } from "../../../model/incident.ts";
import type { Board } from "../../../reports/board.ts";
import type { Counts } from "../../../reports/counts.ts";
import type { DeadlineTotals } from "../../../alerts/tables/deadlines/reported.ts";
import type { Digest } from "../../../reports/digest.ts";
import type { Report, Summary } from "../../../reports/report.ts";
import type { StaleWork } from "../../../reports/stale.ts";
import type { Wire } from "../client.ts";
import { table } from "../print.ts";
import type { CliVerb, VerbCall } from "../verb.ts";
import { partitionWord } from "../../../model/partition.ts";

const FILTERS = {
  "--pipeline <pattern>": "only these pipelines",
  "--team <team>": "only this team's pipelines",
  "--tag <tag>": "only the pipelines with this tag",
  "--{partition} <{partition}>": "only this {partition}'s runs",
};

const COLUMNS: Record<string, (counts: Counts) => number> = {
  EXPECTED: (counts) => counts.expected,
  SUCCEEDED: (counts) => counts.succeeded,
  FAILED: (counts) => counts.failed,
  BLOCKED: (counts) => counts.blocked,
  "NOT STARTED": (counts) => counts.overdue,
  RUNNING: (counts) => counts.running,
  WAITING: (counts) => counts.waiting + counts.queued + counts.paused,
  "NOT RUN": (counts) => counts.cancelled + counts.skipped,
  "TO COME": (counts) => counts.toCome,
};

function queryOf({ words, options }: VerbCall, name: string): Record<string, string | true | undefined> {
  const { pipeline, team, tag, [partitionWord()]: key } = options;
  return { pipeline, team, tag, [partitionWord()]: key, [name]: words.join(" ") || undefined };
}

function headline(title: string, succeeded: number, runs: number, { met, missed }: DeadlineTotals): string {
  const deadlines = met + missed > 0 ? `, ${met} of ${met + missed} deadlines met` : "";
  return `${title}: ${succeeded} of ${runs} runs succeeded${deadlines}`;
}

function minutes(milliseconds: number | null): string {
  return milliseconds === null ? "" : `${Math.round(milliseconds / 60_000)} min`;
}

/** Tables without rows are left out. */
function page(first: string, ...tables: [string[], (string | number | null)[][]][]): string {
  const filled = tables.filter(([, rows]) => rows.length > 0);
  return [first, ...filled.map(([heading, rows]) => table([heading, ...rows]))].join("\n\n");
}

function boardText({ date, totals, deadlines, by, rows }: Wire<Board>): string {
  const columns = Object.entries(COLUMNS).filter(([, of], index) => index < 2 || of(totals) > 0);
  return page(headline(date, totals.succeeded, totals.expected, deadlines), [
    [by.toUpperCase(), ...columns.map(([name]) => name)],
    rows.map((row) => [row.name, ...columns.map(([, of]) => of(row))]),
  ]);
}

function digestText({ date, since, totals, deadlines, present, ...digest }: Wire<Digest>): string {
  const { open, pauses = [], ahead } = present ?? {};
  const more =
    open && open.total > open.incidents.length ? ` (${open.incidents.length} OF ${open.total})` : "";
  const first = headline(since ? `Since ${since}` : date, totals.succeeded, totals.expected, deadlines);
  return page(
    present ? `${first}; ${present.toCome} to come today` : first,
    [
      [`OPEN INCIDENT${more}`, "SINCE", "ERROR"],
      open?.incidents.map((i) => [i.name, i.openedAt, i.error]) ?? [],
    ],
    [
      ["AT RISK", "DUE", "HELD UP BY"],
      ahead?.atRisk.map((risk) => [risk.pipeline, risk.dueAt, risk.heldUpBy]) ?? [],
    ],
    [["FAILED", "RUNS"], digest.failures.map(({ pipeline, failed }) => [pipeline, failed])],
    [
      ["LATE", "DUE", "DONE", "HELD UP BY"],
      digest.misses.map((m) => [m.pipeline, m.dueAt, m.finishedAt, m.heldUpBy]),
    ],
    [
      ["SLOWER", "TOOK", "USUALLY"],
      digest.slowdowns.map((s) => [s.pipeline, minutes(s.took), minutes(s.usually)]),
    ],
    [["PAUSED", "UNTIL", "WHY"], pauses.map(({ target, endsAt, reason }) => [target, endsAt, reason])],
  );
}

function reportText({ totals, before, pipelines, causes, flakiest }: Wire<Report>): string {
  const troubled = pipelines.filter(({ failures, missed }) => failures + missed > 0);
  const trend = ({ from, to, failures, missed, incidents, timeToRecover }: Summary): (string | number)[] => {
    return [`${from} to ${to}`, failures, missed, incidents, minutes(timeToRecover)];
  };
  return page(
    headline(`${totals.from} to ${totals.to}`, totals.succeeded, totals.runs, totals),
    [["PERIOD", "FAILURES", "MISSED", "INCIDENTS", "TO RECOVER"], [totals, before].map(trend)],
    [
      ["PIPELINE", "RUNS", "FAILURES", "MISSED"],
      troubled.map((row) => [row.pipeline, row.runs, row.failures, row.missed]),
    ],
    [
      ["CAUSE", "INCIDENTS", "FAILED RUNS"],
      causes.map((row) => [CAUSE_LABELS[row.cause], row.incidents, row.failedRuns]),
    ],
    [
      ["FLAKY TASK", "PIPELINE", "RUNS"],
      flakiest.map(({ task, pipeline, flakyRuns }) => [task, pipeline, flakyRuns]),
    ],
  );
}

function staleText(stale: StaleWork[]): string {
  const runs = stale.reduce((sum, each) => sum + each.runs, 0);
  if (runs === 0) return "Nothing is stale.";
  const advice =
    '"signalbox rerun <pipeline> <dates> --downstream" mends them: begin with the furthest upstream.';
  return page(`${plural(runs, "run is", "runs are")} stale. ${advice}`, [
    ["PIPELINE", "RUNS", "FROM", "TO", "PARTITIONS"],
    stale.map((each) => [each.pipeline, each.runs, each.from, each.to, some(each.partitions, 3)]),
  ]);
}

export const reportVerbs: CliVerb[] = [
  {
    name: "today",
    arguments: "[date...]",
    summary: "What should run today against what did",
    options: { ...FILTERS, "--by <what>": "one row for each pipeline (default), team or {partition}" },
    examples: ["today", "today yesterday --by team", "today --{partition} acme-louisville"],
    async run(call) {
      const query = { ...queryOf(call, "date"), by: call.options.by };
      const data = await call.api.get<Wire<Board>>("/v1/today", query);
      return { data, text: boardText(data) };
    },
  },
  {
    name: "stale",
    summary: "Runs that read data which has changed since",
    options: FILTERS,
    examples: ["stale", "stale --team analytics"],
    async run(call) {
      const data = await call.api.get<{ stale: StaleWork[] }>("/v1/stale", queryOf(call, "date"));
      return { data, text: staleText(data.stale) };
    },
  },
  {
    name: "digest",
    arguments: "[date...]",
    summary: "The digest of the last 24 hours, or of a date",
    options: FILTERS,
    examples: ["digest", "digest 5 Mar --team analytics"],
    async run(call) {
      const data = await call.api.get<Wire<Digest>>("/v1/digest", queryOf(call, "date"));
      return { data, text: digestText(data) };
    },
  },
  {
    name: "report",
    arguments: "[period...]",
    summary: "Failures, misses and their causes, for a week or month",
    options: { ...FILTERS, "--csv": "print one row for each pipeline, as CSV" },
    examples: ["report last week", "report March --csv > march.csv"],
    async run(call) {
      if (call.options.csv) {
        const csv = await call.api.get<string>("/v1/report", { ...queryOf(call, "period"), format: "csv" });
        return { data: csv, text: csv.trimEnd() };
      }
      const data = await call.api.get<Wire<Report>>("/v1/report", queryOf(call, "period"));
      return { data, text: reportText(data) };
    },
  },
];
