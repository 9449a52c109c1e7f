import { forecasting } from "../../alerts/forecast/critical-path.ts";
import { loadHistories, usual } from "../../alerts/forecast/history.ts";
import { loadSteps } from "../../alerts/forecast/steps.ts";
import { deadlinesAhead } from "../../alerts/tables/deadlines/reported.ts";
import { indexedTransaction } from "../../alerts/work.ts";
import { addDays } from "../../model/calendar/dates.ts";
import { slotsBetween } from "../../model/calendar/timetable.ts";
import { startOfDate } from "../../model/calendar/zones.ts";
import { type Catalog, keysFor } from "../../model/catalog.ts";
import type { Bar, Lane, Stretch } from "../../model/console.ts";
import { groupedBy } from "../../model/group-by.ts";
import type { Actor } from "../../model/permissions.ts";
import { EVERYTHING } from "../../model/report-scope.ts";
import { idsOf, isFinalRun, type Run } from "../../model/run.ts";
import { expectationsIn } from "../../reports/expected.ts";
import { statesByHalfHour } from "../../reports/tables/tallies/states.ts";
import { loadParentEdges } from "../../scheduler/tables/edges.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { someRunsOf } from "../../scheduler/tables/runs/shown.ts";
import { runInSlices } from "../../platform/slices.ts";
import type { Services } from "../../services.ts";
import { getCatalog } from "../pipelines/catalog.ts";
import { getRuns } from "../runs/runs.ts";
import { countsOf, shownRuns } from "./shown.ts";

/** Over three dates, since a day in the reader's zone may touch that many in the pipeline's. */
const MOST_BARS = 300;
const MOST_KEYS_EXPECTED = 20;
const LONGEST_PATH = 12;

export interface DayAsked {
  date: string;
  zone: string;
  partition?: string | undefined;
}

export function stretchOf({ date, zone }: DayAsked): Stretch {
  return [startOfDate(date, zone).getTime(), startOfDate(addDays(date, 1), zone).getTime()];
}

export interface DayPlan {
  /** By pipeline: when its first slot of the day falls, and how many are still to come. */
  slots: Map<string, { first: number; toCome: number }>;
  /** The runs whose deadlines most need watching, in that order. */
  pressing: { pipeline: string; runId: number }[];
}

export async function planOfDay(services: Services, actor: Actor, asked: DayAsked): Promise<DayPlan> {
  const catalog = await getCatalog(services, actor);
  const now = services.clock.now();
  const [from, until] = stretchOf(asked);
  const span = { from: new Date(from), until: new Date(until) };
  const slots: DayPlan["slots"] = new Map();
  const isWanted = ({ partition }: { partition: string }): boolean =>
    !asked.partition || partition === asked.partition;
  for (const one of [...expectationsIn(catalog, EVERYTHING, span, new Date(from - 1))].filter(isWanted)) {
    const first = Math.min(slots.get(one.pipeline)?.first ?? Infinity, one.nextAt!.getTime());
    slots.set(one.pipeline, { first, toCome: 0 });
  }
  for (const one of [...expectationsIn(catalog, EVERYTHING, span, now)].filter(isWanted))
    slots.get(one.pipeline)!.toCome += one.ahead;
  const { atRisk, next } = await deadlinesAhead(services.db, EVERYTHING, now);
  const pressing = [...atRisk, ...(next ? [next] : [])].filter(
    (one) => isWanted(one) && one.dueAt >= span.from && one.dueAt < span.until,
  );
  return { slots, pressing };
}

/** When each unfinished run should start and end, those that these wait for included. */
async function forecastsFor(
  services: Services,
  catalog: Catalog,
  runs: Run[],
): Promise<Map<number, Stretch>> {
  const ids = idsOf(runs.filter((run) => !isFinalRun(run.state)));
  const forecasts = new Map<number, Stretch>();
  if (ids.length === 0) return forecasts;
  const steps = await indexedTransaction(services.db, (tx) => loadSteps(tx, catalog, ids));
  const now = services.clock.now().getTime();
  for (const [{ run, history }, { finish, stuck, evidence }] of await runInSlices(
    forecasting([...steps.values()], now),
  )) {
    if (!run || stuck || evidence === 0) continue;
    const start = run.state === "running" ? now : Math.max(now, finish - usual(history.work));
    forecasts.set(run.id, [Math.round(start), Math.round(finish)]);
  }
  return forecasts;
}

async function barsOf(services: Services, runs: Run[], forecasts: Map<number, Stretch>): Promise<Bar[]> {
  return (await shownRuns(services, runs)).map((run) => ({
    ...run,
    forecast: forecasts.get(run.id) ?? null,
  }));
}

function slotsOf(catalog: Catalog, name: string, partition: string, [from, until]: Stretch): number[] {
  const pipeline = catalog.pipelines.get(name);
  const keys = pipeline ? keysFor(catalog, pipeline, partition).slice(0, MOST_KEYS_EXPECTED) : [];
  const slots = keys.flatMap((key) => {
    const timetable = catalog.timetableOf(name, key);
    if (!timetable) return [];
    const all = [...slotsBetween(timetable, new Date(from), new Date(until))];
    return all.filter(({ at }) => at >= timetable.start).map(({ at }) => at.getTime());
  });
  return [...new Set(slots)];
}

/** For each pipeline, what was expected of it that day and what it did. */
export async function lanesOf(
  services: Services,
  actor: Actor,
  { pipelines, ...asked }: DayAsked & { pipelines: string[] },
): Promise<Lane[]> {
  const { db } = services;
  const catalog = await getCatalog(services, actor);
  const { partition = "" } = asked;
  const day = stretchOf(asked);
  const [from, until] = day;
  const dates = [-1, 0, 1].map((step) => addDays(asked.date, step));
  const found = await someRunsOf(db, pipelines, dates, partition || null, MOST_BARS);
  const byPipeline = groupedBy(found, (run) => run.pipeline);
  const dense = pipelines.filter((name) => byPipeline.get(name)?.length === MOST_BARS);
  const runs = found.filter(
    (run) =>
      !dense.includes(run.pipeline) &&
      (run.slot ?? run.createdAt).getTime() < until &&
      (run.finishedAt?.getTime() ?? Infinity) >= from,
  );
  const bars = await barsOf(services, runs, await forecastsFor(services, catalog, runs));
  const span = { from: new Date(from), until: new Date(until) };
  const halfHours = dense.length > 0 ? await statesByHalfHour(db, dense, span, partition || null) : [];
  const series = pipelines.map((pipeline) => ({ pipeline, partition }));
  const historyOf = await loadHistories(db, series);
  return series.map((one) => {
    const { work, lags } = historyOf(one);
    const lag = Math.max(usual(lags), usual(work));
    const slots = dense.includes(one.pipeline) ? [] : slotsOf(catalog, one.pipeline, partition, day);
    return {
      expected: slots.map((slot): Stretch => [Math.round(slot + lag - usual(work)), Math.round(slot + lag)]),
      bars: bars.filter((bar) => bar.pipeline === one.pipeline),
      buckets: halfHours
        .filter(({ pipeline }) => pipeline === one.pipeline)
        .map((row) => ({ at: row.halfHour.getTime(), counts: countsOf([row]) })),
    };
  });
}

/** The run, its parent that ends last, that one's parent that ends last, and so on. The earliest comes first. */
export async function criticalPath(services: Services, actor: Actor, runId: number): Promise<Bar[]> {
  const path: Run[] = await getRuns(services, actor, [runId]);
  const forecasts = await forecastsFor(services, await services.engine.catalog(), path);
  const NEVER = Number.MAX_SAFE_INTEGER;
  const endOf = (run: Run): number =>
    run.state === "failed" || run.state === "cancelled"
      ? NEVER
      : (run.finishedAt?.getTime() ?? forecasts.get(run.id)?.[1] ?? NEVER - 1);
  while (path.length < LONGEST_PATH) {
    const child = path[0]!;
    const edges = await loadParentEdges(services.db, [child.id]);
    const parents = await loadRuns(
      services.db,
      edges.flatMap(({ parentId }) => parentId ?? []),
    );
    const [last] = parents.sort((a, b) => endOf(b) - endOf(a));
    if (!last) break;
    path.unshift(last);
    // It was done before the child's slot, so nothing above it held the child up.
    if (child.slot && endOf(last) < child.slot.getTime()) break;
  }
  return barsOf(services, path, forecasts);
}
