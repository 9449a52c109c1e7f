import { stringify } from "csv-stringify/sync";
import { MINUTE } from "../model/clock.ts";
import { CAUSE_LABELS } from "../model/incident.ts";
import type { PipelineRow, Report } from "./report.ts";

const tenths = (value: number): number => Math.round(value * 10) / 10;

const COLUMNS: Record<string, (row: PipelineRow) => string | number | null> = {
  pipeline: (row) => row.pipeline,
  team: (row) => row.team,
  runs: (row) => row.runs,
  succeeded: (row) => row.succeeded,
  failed: (row) => row.failed,
  cancelled: (row) => row.cancelled,
  skipped: (row) => row.skipped,
  unfinished: (row) => row.unfinished,
  recovered: (row) => row.recovered,
  failures: (row) => row.failures,
  failures_before: (row) => row.failuresBefore,
  deadlines_met: (row) => row.met,
  deadlines_missed: (row) => row.missed,
  deadlines_missed_before: (row) => row.missedBefore,
  average_seconds: (row) => (row.timed > 0 ? tenths(row.seconds / row.timed) : null),
  incidents: (row) => row.incidents,
  minutes_to_recover: (row) => (row.timeToRecover === null ? null : tenths(row.timeToRecover / MINUTE)),
  causes: (row) => row.causes.map((cause) => CAUSE_LABELS[cause]).join(" / "),
  notes: (row) => row.notes.join(" / "),
};

/** A spreadsheet that splits on semicolons or tabs would start a new cell, and so a formula, in the middle of ours. */
function oneCell(text: string): string {
  return text
    .replace(/\s+/g, " ")
    .trim()
    .replace(/;(?=[ "]*[=+@-])/g, ",");
}

/** One row a pipeline. Without the byte-order mark, Excel would garble notes that are not ASCII. */
export function reportCsv({ pipelines }: Report): string {
  const rows = pipelines.map((row) => Object.values(COLUMNS).map((cell) => cell(row)));
  return stringify([Object.keys(COLUMNS), ...rows], {
    bom: true,
    escape_formulas: true,
    cast: { string: oneCell },
  });
}
