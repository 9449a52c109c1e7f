import { deadlinesAhead, missesIn } from "../../alerts/tables/deadlines/reported.ts";
import { missesByDay } from "../../alerts/tables/deadlines/shown.ts";
import { addDays } from "../../model/calendar/dates.ts";
import { dateIn, toWall } from "../../model/calendar/zones.ts";
import { type Catalog, latestRuleOf } from "../../model/catalog.ts";
import { DAY, HOUR, later } from "../../model/clock.ts";
import { type Counts, type Filters, type Flag, FLAGS, type Listed } from "../../model/console.ts";
import type { ShownIncident, Views } from "../../model/console.ts";
import { findPipeline } from "../../model/grammar/names.ts";
import { groupedBy } from "../../model/group-by.ts";
import { isInForce, pauseTouches } from "../../model/pause.ts";
import type { Actor } from "../../model/permissions.ts";
import { projectOf } from "../../model/release.ts";
import { EVERYTHING } from "../../model/report-scope.ts";
import { firstLine } from "../../model/text/words.ts";
import { staleRunsIn } from "../../reports/stale.ts";
import { statesByDay, statesByHalfHour } from "../../reports/tables/tallies/states.ts";
import { runsOfDay } from "../../scheduler/tables/runs/shown.ts";
import type { Services } from "../../services.ts";
import { listIncidents } from "../alerts/incidents.ts";
import { getCatalog } from "../pipelines/catalog.ts";
import { countsOf, shownRuns } from "./shown.ts";

const MOST_RUNS_LISTED = 200;

/** How every pipeline stands now. */
export interface Standings {
  catalog: Catalog;
  /** Those that need someone first, then by name. */
  pipelines: Listed[];
  incidents: ShownIncident[];
  /** The latest date that has begun in some pipeline's zone. */
  today: string;
}

/** With a partition, only the pipelines that have it, and only as they stand for it. */
export async function standings(services: Services, actor: Actor, partition = ""): Promise<Standings> {
  const { db, clock, project } = services;
  const catalog = await getCatalog(services, actor);
  const now = clock.now();
  const pipelines = [...catalog.pipelines.values()].filter(
    ({ partitions = "" }) => !partition || catalog.partition(partitions, partition),
  );
  const scope = partition
    ? {
        ...EVERYTHING,
        pipelines: new Set<string>(),
        keys: new Set([partition]),
        keyedPipelines: new Set(pipelines.map(({ name }) => name)),
      }
    : EVERYTHING;
  const open = await listIncidents(services, actor, { state: "open" });
  const incidents = open.filter(({ partitions }) => !partition || partitions.includes(partition));
  const { atRisk } = await deadlinesAhead(db, scope, now);
  const misses = await missesIn(db, scope, { from: later(now, -DAY), until: now });
  const named = (rows: { pipeline: string }[]): Set<string> => new Set(rows.map(({ pipeline }) => pipeline));
  const pauses = catalog.pauses.filter((pause) => isInForce(pause, now));
  const flagged: Record<Flag, Pick<Set<string>, "has">> = {
    failed: named(incidents.filter(({ kind }) => kind === "failure")),
    blocked: new Set(incidents.flatMap(({ kind, heldPipelines }) => (kind === "late" ? [] : heldPipelines))),
    late: named(misses.filter(({ finishedAt }) => !finishedAt)),
    at_risk: named(atRisk),
    stale: named(await staleRunsIn(db, catalog, scope)),
    paused: { has: (pipeline) => pauses.some((one) => pauseTouches(catalog, one, { pipeline, partition })) },
  };
  const { compare } = new Intl.Collator("en", { numeric: true });
  const urgency = ({ flags: [first] }: Listed): number => (first ? FLAGS.indexOf(first) : FLAGS.length);
  const zones = new Set([
    project.settings.digest.timezone,
    ...pipelines.flatMap((one) => one.timezone ?? []),
  ]);
  return {
    catalog,
    pipelines: pipelines
      .map(({ name, team = null }) => ({
        name,
        team,
        flags: FLAGS.filter((flag) => flagged[flag].has(name)),
      }))
      .sort((a, b) => urgency(a) - urgency(b) || compare(a.name, b.name)),
    incidents: incidents.map((incident) => ({
      id: incident.id,
      kind: incident.kind,
      name: incident.name,
      pipeline: incident.pipeline || null,
      link: incident.link,
      text: firstLine(incident.error),
      openedAt: incident.openedAt.getTime(),
      acknowledged: incident.acknowledgedAt !== null,
      holdsUp: incident.heldPipelines,
    })),
    today: [...zones]
      .map((zone) => dateIn(now, zone))
      .sort()
      .at(-1)!,
  };
}

/** Each word of a search must be in the name, the team or a tag. */
export function matching({ catalog, pipelines }: Standings, filters: Filters): Listed[] {
  const { q = "", team, tag, project, show } = filters;
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  return pipelines.filter(({ name, flags }) => {
    const pipeline = catalog.pipelines.get(name)!;
    const text = words.length > 0 ? [name, pipeline.team, pipeline.tags].join(" ").toLowerCase() : "";
    return (
      words.every((word) => text.includes(word)) &&
      (!team || pipeline.team === team) &&
      (!tag || pipeline.tags?.includes(tag)) &&
      (!project || projectOf(pipeline) === project) &&
      (!show || flags.includes(show as Flag))
    );
  });
}

/** For each pipeline, a cell for each date. */
export async function cellsOf(
  services: Services,
  actor: Actor,
  { pipelines, dates, partition = "" }: { pipelines: string[]; dates: string[]; partition?: string },
): Promise<Counts[][]> {
  const { db, clock } = services;
  const catalog = await getCatalog(services, actor);
  const cells = new Map(pipelines.map((name) => [name, dates.map((): Counts => ({}))]));
  const cellAt = ({ pipeline, date }: { pipeline: string; date: string }): Counts =>
    cells.get(pipeline)?.[dates.indexOf(date)] ?? {};
  for (const row of await statesByDay(db, pipelines, dates, partition || null))
    Object.assign(cellAt(row), countsOf([row]));
  for (const row of await missesByDay(db, pipelines, dates, partition || null)) cellAt(row).late = row.misses;
  for (const run of await staleRunsIn(db, catalog, { ...EVERYTHING, pipelines: new Set(pipelines) }))
    if (!partition || run.partition === partition) cellAt(run).stale = (cellAt(run).stale ?? 0) + 1;
  const [from, until] = [new Date(addDays(dates[0]!, -1)), new Date(addDays(dates.at(-1)!, 2))];
  for (const pause of catalog.pauses) {
    if (pause.startsAt > until || (pause.endsAt && pause.endsAt < from)) continue;
    for (const pipeline of pipelines) {
      if (!pauseTouches(catalog, pause, { pipeline, partition })) continue;
      const zone = zoneOf(catalog, pipeline, partition);
      const [first, last] = [dateIn(pause.startsAt, zone), dateIn(pause.endsAt ?? clock.now(), zone)];
      for (const date of dates) if (date >= first && date <= last) cellAt({ pipeline, date }).paused = 1;
    }
  }
  return [...cells.values()];
}

function zoneOf(catalog: Catalog, pipeline: string, partition: string): string {
  return (
    latestRuleOf(catalog, pipeline, partition)?.zone ?? catalog.pipelines.get(pipeline)?.timezone ?? "UTC"
  );
}

/** One cell, opened into its hours and its runs. */
export async function dayOf(
  services: Services,
  actor: Actor,
  asked: Views["day"][0],
): Promise<Views["day"][1]> {
  const catalog = await getCatalog(services, actor);
  const { name: pipeline } = findPipeline(catalog, asked.pipeline);
  const { date, partition = null } = asked;
  const zone = zoneOf(catalog, pipeline, partition ?? "");
  const halfHours = await statesByHalfHour(services.db, [pipeline], { date }, partition);
  const startOfHour = (time: number): number => time - (toWall(time, zone) % HOUR);
  const hours = groupedBy(halfHours, ({ halfHour }) => startOfHour(halfHour.getTime()));
  const hour = asked.hour === undefined ? null : new Date(asked.hour);
  const runs = await runsOfDay(services.db, { pipeline, date, partition, hour }, MOST_RUNS_LISTED + 1);
  return {
    zone,
    hours: [...hours].map(([at, rows]) => ({ at, counts: countsOf(rows) })),
    runs: await shownRuns(services, runs.slice(0, MOST_RUNS_LISTED)),
    more: runs.length > MOST_RUNS_LISTED,
  };
}
