// Tables: deadlines. What boards, digests and reports read.
import { DAY, later } from "../../../model/clock.ts";
import type { Sql } from "../../../platform/storage/database.ts";
import type { ReportScope, Span } from "../../../model/report-scope.ts";
import type { PipelinePartition } from "../../../model/run.ts";
import { spanValues, IN_SCOPE, scopeValues } from "../../../scheduler/tables/runs/reported.ts";
import type { Rows } from "../../../model/rows.ts";

export interface DeadlineTotals {
  met: number;
  missed: number;
}

type Listed<More extends keyof Rows["deadlines"]> = Pick<
  Rows["deadlines"],
  "pipeline" | "partition" | "runId" | "dueAt" | "heldUpBy" | More
>;

/** A pipeline's worst missed deadline, and how many it missed. `finishedAt` is null until the run succeeds. */
export type Miss = Listed<"task" | "finishedAt"> & { misses: number };

/** `fixBy` is set while a failure upstream holds it up. */
export interface UpcomingDeadline extends Listed<"expectedAt" | "fixBy"> {
  atRisk: boolean;
  /** How many of the pipeline's runs have this deadline and are likewise at risk, or likewise not. */
  runs: number;
}

export interface DeadlinesAhead {
  next: UpcomingDeadline | null;
  /** The soonest of each pipeline. */
  atRisk: UpcomingDeadline[];
}

const DUE_IN_SPAN = "(date = $5::date or due_at >= $6::timestamptz and due_at < $7::timestamptz)";

export function deadlineResults(
  sql: Sql,
  scope: ReportScope,
  span: Span,
): Promise<(PipelinePartition & DeadlineTotals)[]> {
  return sql.search(
    `select pipeline, partition,
       count(*) filter (where state = 'met') as met, count(*) filter (where state = 'missed') as missed
     from deadlines where state in ('met', 'missed') and ${IN_SCOPE} and ${DUE_IN_SPAN} group by 1, 2`,
    [...scopeValues(scope), ...spanValues(span)],
  );
}

/** Those still not done first, then the latest. */
export function missesIn(sql: Sql, scope: ReportScope, span: Span): Promise<Miss[]> {
  return sql.search(
    `select * from (
       select distinct on (pipeline) pipeline, partition, task, run_id, due_at, finished_at, held_up_by,
         count(*) over (partition by pipeline) as misses
       from deadlines where state = 'missed' and ${IN_SCOPE} and ${DUE_IN_SPAN}
       order by pipeline, finished_at - due_at desc, due_at, task
     ) worst order by finished_at - due_at desc, due_at, pipeline`,
    [...scopeValues(scope), ...spanValues(span)],
  );
}

/** Open deadlines of the next 24 hours. At risk means held up now: `at_risk_at` says only that one once was. */
export async function deadlinesAhead(sql: Sql, scope: ReportScope, now: Date): Promise<DeadlinesAhead> {
  const ahead = await sql.search<UpcomingDeadline>(
    `with ahead as (
       select pipeline, partition, run_id, due_at, expected_at, fix_by, held_up_by, held_up_by is not null as at_risk,
         count(*) over (partition by pipeline, task, held_up_by is null) as runs
       from deadlines where check_at is not null and due_at > $5 and due_at <= $6 and ${IN_SCOPE}
     )
     (select distinct on (pipeline) * from ahead where at_risk order by pipeline, due_at, run_id, runs)
     union (select * from ahead order by due_at, at_risk desc, pipeline, run_id, runs limit 1)
     order by due_at, at_risk desc, pipeline`,
    [...scopeValues(scope), now, later(now, DAY)],
  );
  return { next: ahead[0] ?? null, atRisk: ahead.filter(({ atRisk }) => atRisk) };
}

/** A row for each pipeline and a row for each date. */
export function deadlinesOnDates(
  sql: Sql,
  scope: ReportScope,
  dates: string[],
): Promise<{ pipeline: string | null; date: string | null; met: number; missed: number }[]> {
  return sql.search(
    `select pipeline, date, count(*) filter (where state = 'met') as met, count(*) filter (where state = 'missed') as missed
     from deadlines where state in ('met', 'missed') and ${IN_SCOPE} and date = any ($5::date[])
     group by grouping sets (pipeline, date)`,
    [...scopeValues(scope), dates],
  );
}
