import { reportMessage, reportTitle } from "../../blocks/reports/report.ts";
import type { Outgoing } from "../platform/outbox/enqueue.ts";
import { reportCsv } from "./report-csv.ts";
import type { Report } from "./report.ts";

export function csvPost(key: string, to: string, report: Report): Outgoing {
  const name = `signalbox-${report.period}-${report.totals.from}.csv`;
  const comment = `${reportTitle(report)}: one row for each pipeline.`;
  return { key: `${key}:csv`, to, priority: "normal", file: { name, comment, content: reportCsv(report) } };
}

/** A report, with its CSV in the thread. */
export function reportPosts(key: string, to: string, report: Report, fallbackTo?: string): Outgoing[] {
  const post: Outgoing = {
    key,
    to,
    fallbackTo,
    priority: "normal",
    mode: "once",
    message: reportMessage(report),
  };
  return report.pipelines.length > 0
    ? [post, { ...csvPost(key, to, report), threadOf: key, fallbackTo }]
    : [post];
}
