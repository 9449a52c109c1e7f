import { dateIn } from "../model/calendar/zones.ts";
import { type Catalog, latestRuleOf } from "../model/catalog.ts";
import { groupedBy } from "../model/group-by.ts";
import type { PipelinePartition, Run } from "../model/run.ts";
import type { Services } from "../services.ts";
import { type Cell, cellsIn, type DayProgress, sumOf, deadlineTotals } from "./counts.ts";
import {
  deadlineResults,
  deadlinesAhead,
  type DeadlinesAhead,
  type DeadlineTotals,
} from "../alerts/tables/deadlines/reported.ts";
import { loadOpenIncidents, type OpenIncidents } from "./incidents.ts";
import { type ReportScope, partitionsIn, type Span } from "../model/report-scope.ts";
import { type StaleWork, staleWorkIn } from "./stale.ts";
import { loadRuns } from "../scheduler/tables/runs/load.ts";
import { PARTITION_SCOPE } from "../model/subscription.ts";
import { openIncidentsIn } from "../alerts/tables/incidents/reported.ts";
import { setsMeant } from "../model/grammar/names.ts";

/** Not by tag: a run has several or none, so the rows would not add up. */
export const GROUPINGS = ["pipeline", "team", PARTITION_SCOPE] as const;
export type Grouping = (typeof GROUPINGS)[number];

export interface BoardRow extends DayProgress {
  name: string;
}

/** A pipeline that someone should look at, with the run to start from. */
export interface Trouble extends BoardRow {
  run: Run | null;
}

/** What should run on a date against what did. */
export interface Board {
  date: string;
  /** Today's date for the pipelines in zones where it differs from `date`. */
  otherDates: string[];
  isToday: boolean;
  zone: string;
  scope: string | null;
  totals: DayProgress;
  deadlines: DeadlineTotals;
  ahead: DeadlinesAhead | null;
  /** The worst few, of `troubled` in all. */
  troubles: Trouble[];
  troubled: number;
  /** Open incidents that no failure on the board stands for, such as yesterday's. */
  otherIncidents: OpenIncidents;
  /** Of any date. Empty on the board of another day than today. */
  stale: StaleWork[];
  hasPartitions: boolean;
  by: Grouping;
  /** Worst first. */
  rows: BoardRow[];
}

export interface BoardRequest {
  scope: ReportScope;
  /** Absent: today, which for each pipeline and partition is the date in its own zone. */
  date?: string | undefined;
  zone: string;
  /** Absent: by pipeline while that makes a list one can read, else by team. */
  by?: Grouping | undefined;
}

export const NO_TEAM = "(no team)";
const MOST_TROUBLES = 5;
const MOST_INCIDENTS = 2;
const READABLE_ROWS = 30;

function urgencyOf(row: DayProgress): number {
  const signs = [
    row.failed,
    row.blocked + row.overdue,
    row.running,
    row.queued + row.waiting + row.paused,
    row.toCome,
  ];
  return [...signs, 1].findIndex((count) => count > 0);
}

function rowsOf(cells: Cell[], nameOf: (cell: Cell) => string): BoardRow[] {
  return [...groupedBy(cells, nameOf)]
    .filter(([name]) => name !== "")
    .map(([name, group]) => Object.assign(sumOf(group), { name }))
    .sort((a, b) => urgencyOf(a) - urgencyOf(b) || b.failed - a.failed || (a.name < b.name ? -1 : 1));
}

function isIntraday(catalog: Catalog, { pipeline, partition }: Cell): boolean {
  return latestRuleOf(catalog, pipeline, partition)?.cadence === "intraday";
}

function zoneOf(catalog: Catalog, pipeline: string, partition: string): string {
  const { partitions: set, timezone = "UTC" } = catalog.pipelines.get(pipeline) ?? {};
  const rule = latestRuleOf(catalog, pipeline, partition);
  return rule?.zone ?? (set ? catalog.partition(set, partition)?.timezone : undefined) ?? timezone;
}

/** The date that the board shows for each pipeline and partition, and all such dates, the commonest first. */
function datesOf(
  catalog: Catalog,
  request: BoardRequest,
  now: Date,
): [(subject: PipelinePartition) => string, string[]] {
  const { scope, date, zone } = request;
  if (date) return [() => date, [date]];
  const byZone = new Map<string, string>();
  const dateOf = ({ pipeline, partition }: PipelinePartition): string => {
    const own = zoneOf(catalog, pipeline, partition);
    if (!byZone.has(own)) byZone.set(own, dateIn(now, own));
    return byZone.get(own)!;
  };
  const groups = [...groupedBy(partitionsIn(catalog, scope), dateOf)].sort(
    ([, a], [, b]) => b.length - a.length,
  );
  return [dateOf, groups.length > 0 ? groups.map(([each]) => each) : [dateIn(now, zone)]];
}

export async function boardOf(services: Services, catalog: Catalog, request: BoardRequest): Promise<Board> {
  const { db, clock } = services;
  const { scope, zone } = request;
  const now = clock.now();
  const isToday = request.date === undefined;
  const [dateOf, dates] = datesOf(catalog, request, now);
  const onOwnDates = async <Row extends PipelinePartition>(
    load: (span: Span) => Promise<Row[]>,
  ): Promise<Row[]> => {
    const loaded = await Promise.all(dates.map((date) => load({ date })));
    return loaded.flatMap((rows, index) => rows.filter((row) => dateOf(row) === dates[index]));
  };
  const [cells, deadlines, ahead, incidents] = await Promise.all([
    onOwnDates((span) => cellsIn(db, catalog, scope, span, now)),
    onOwnDates((span) => deadlineResults(db, scope, span)),
    isToday ? deadlinesAhead(db, scope, now) : null,
    openIncidentsIn(db, scope),
  ]);

  // A frequent pipeline that failed once and has worked since is counted, but is not listed as a trouble.
  const stillFailing = new Set(incidents.map(({ pipeline }) => pipeline));
  const isTrouble = (cell: Cell): boolean =>
    cell.blocked + cell.overdue > 0 ||
    (cell.failed > 0 && (stillFailing.has(cell.pipeline) || !isIntraday(catalog, cell)));
  const troubled = rowsOf(cells.filter(isTrouble), ({ pipeline }) => pipeline);
  const shown = new Set(troubled.map(({ name }) => name));
  const worst = troubled.slice(0, MOST_TROUBLES);
  const troubleIds = worst.flatMap(({ troubleId }) => troubleId ?? []);
  const runs = await loadRuns(db, troubleIds);

  const sets = setsMeant(catalog);
  const names: Record<Grouping, (cell: Cell) => string> = {
    pipeline: ({ pipeline }) => pipeline,
    team: ({ pipeline }) => catalog.pipelines.get(pipeline)?.team ?? NO_TEAM,
    [PARTITION_SCOPE]: ({ partition }) =>
      sets.some((set) => catalog.partition(set, partition)) ? partition : "",
  };
  const distinct = (grouping: Grouping): number => new Set(cells.map(names[grouping])).size;
  const by =
    request.by ?? (distinct("pipeline") > READABLE_ROWS && distinct("team") > 1 ? "team" : "pipeline");
  return {
    date: dates[0]!,
    otherDates: dates.slice(1),
    isToday,
    zone,
    scope: scope.label,
    totals: sumOf(cells),
    deadlines: deadlineTotals(deadlines),
    ahead,
    troubles: worst.map((row) => ({ ...row, run: runs.find(({ id }) => id === row.troubleId) ?? null })),
    troubled: troubled.length,
    otherIncidents: await loadOpenIncidents(
      db,
      catalog,
      isToday ? incidents.filter(({ pipeline }) => !shown.has(pipeline)).map(({ id }) => id) : [],
      MOST_INCIDENTS,
    ),
    stale: isToday ? await staleWorkIn(db, catalog, scope) : [],
    hasPartitions: cells.some((cell) => names[PARTITION_SCOPE](cell) !== ""),
    by,
    rows: rowsOf(cells, names[by]),
  };
}
