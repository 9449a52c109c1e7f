import { type Actor, actorKey, authorize } from "../../model/permissions.ts";
import { isFinalRun, isUnstarted, lacksParams, type Run } from "../../model/run.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { noSuchRun, Refusal } from "../../model/errors.ts";
import type { Services } from "../../services.ts";
import type { Sql } from "../../platform/storage/database.ts";
import {
  type CascadeRequest,
  loadBackfill,
  rerunKind,
  type RerunOrigin,
  type RerunResult,
  runCascade,
} from "../../scheduler/index.ts";
import { isDate } from "../../model/calendar/dates.ts";
import { isSlotted } from "../../model/schedules/schedule-of.ts";
import { findActivePartitionOf, findPipeline, findTask } from "../../model/grammar/names.ts";
import { later } from "../../model/clock.ts";
import { pausesOver } from "../../model/pause.ts";
import { estimateDuration } from "../../alerts/forecast/forecast.ts";
import type { Catalog } from "../../model/catalog.ts";
import { loadRerun } from "../../scheduler/tables/reruns.ts";
import { EVERYTHING } from "../../model/report-scope.ts";
import { staleRunsIn, type StaleWork, staleWorkIn } from "../../reports/stale.ts";
import { beginReading, type Filter } from "../reports/filter.ts";
import { withStaleAbove } from "../../scheduler/tables/runs/staleness.ts";

export interface RerunRequest extends CascadeRequest {
  runIds: number[];
  /** This task and those below it. Default: those that did not succeed, or all of a run that did. */
  fromTask?: string | undefined;
  /** The generation that the person was looking at. If the run has moved on, someone has rerun it already. */
  generation?: number | undefined;
}

function excludedBy({ exclude = [] }: CascadeRequest, catalog: Catalog): string[] {
  return exclude.map((name) => findPipeline(catalog, name).name);
}

/** Adds to a preview how long it would take, or the pauses that it would meet on the way. */
async function withForecast(
  services: Services,
  request: CascadeRequest,
  result: RerunResult,
): Promise<RerunResult> {
  if (!request.dryRun || result.repeated) return result;
  const estimate = await estimateDuration(services, result.runs);
  const now = services.clock.now();
  const pauses = pausesOver(await services.engine.catalog(), result.runs, now, later(now, estimate ?? 0));
  return { ...result, pauses, estimate: pauses.length > 0 ? undefined : estimate };
}

/** The runs of the same request by the same caller, while it is still under way: a double click, or a retried call. */
async function sameUnderWay(
  sql: Sql,
  actor: Actor,
  request: RerunRequest,
  runs: Run[],
): Promise<Run[] | undefined> {
  const groupId = runs[0]?.groupId;
  const isOver = (run: Run): boolean => run.held || isFinalRun(run.state);
  if (runs.some((run) => run.origin !== "rerun" || run.groupId !== groupId || isOver(run))) return undefined;
  const earlier = await loadRerun(sql, groupId ?? "");
  const isSame = earlier?.kind === rerunKind("rerun", request) && earlier.requestedBy === actorKey(actor);
  return isSame ? loadRuns(sql, earlier.runIds) : undefined;
}

/** A run that is held has not started, so rerunning it lifts the hold. */
export function rerun(services: Services, actor: Actor, request: RerunRequest): Promise<RerunResult> {
  const subject = [...new Set(request.runIds)].sort((a, b) => a - b).join();
  return runCascade(services, actor, { origin: "rerun", subject }, request, async (sql, catalog) => {
    const runs = await loadRuns(sql, request.runIds);
    const found = new Set(runs.map((run) => run.id));
    const missing = request.runIds.find((id) => !found.has(id));
    if (missing !== undefined) throw noSuchRun(missing);
    if (runs.length === 0) throw new Refusal("invalid", "Name a run to rerun.");
    let fromTask: RerunOrigin["fromTask"];
    for (const run of new Map(runs.map((one) => [one.pipeline, one])).values()) {
      const pipeline =
        catalog.pipelines.get(run.pipeline) ?? (await services.engine.definition(run.version, sql));
      authorize(services.project.settings, actor, { kind: "run", pipeline });
      if (request.fromTask) fromTask = { name: findTask(pipeline, request.fromTask), runIds: request.runIds };
    }
    const { generation: seen } = request;
    const movedOn =
      seen !== undefined && runs.some((run) => run.generation > seen || run.stopping === "rerun");
    const repeats = movedOn ? runs : await sameUnderWay(sql, actor, request, runs);
    if (repeats) return { repeats };

    const targets = runs.filter((run) => run.held || (!isUnstarted(run.state) && !lacksParams(run)));
    if (targets.length > 0) return { targets, excluded: excludedBy(request, catalog), fromTask };
    const [run] = runs as [Run];
    const reason = run.reason ? ` ${run.reason}` : "";
    const problem = lacksParams(run)
      ? `This run of ${run.pipeline} has no usable parameters, so trigger a new one with the right values.`
      : `${run.pipeline} (${run.date}) is ${run.state} and has not started, so there is nothing to rerun. It starts by itself when it can.`;
    throw new Refusal("conflict", problem + reason);
  }).then((result) => withForecast(services, request, result));
}

export interface BackfillRequest extends CascadeRequest {
  pipeline: string;
  /** Dates, inclusive. */
  from: string;
  to: string;
  /** Default: every active key. */
  partition?: string | undefined;
}

/** A rerun over a range of dates, at low priority, that also creates the runs which do not exist. */
export function backfill(services: Services, actor: Actor, request: BackfillRequest): Promise<RerunResult> {
  const { from, to } = request;
  const subject = JSON.stringify([request.pipeline, from, to, request.partition]).toLowerCase();
  return runCascade(services, actor, { origin: "backfill", subject }, request, async (sql, catalog) => {
    const pipeline = findPipeline(catalog, request.pipeline);
    authorize(services.project.settings, actor, { kind: "run", pipeline });
    const notDate = [from, to].find((date) => !isDate(date));
    if (notDate !== undefined) throw new Refusal("invalid", `"${notDate}" is not a date such as 2027-03-05.`);
    if (from > to) throw new Refusal("invalid", `The range ends (${to}) before it begins (${from}).`);
    if (!isSlotted(pipeline, catalog.pipelines)) {
      throw new Refusal(
        "invalid",
        `${pipeline.name} has no schedule, so it has no dates to fill. Trigger it instead.`,
      );
    }
    const partition = request.partition ? findActivePartitionOf(catalog, pipeline, request.partition) : "";
    const excluded = excludedBy(request, catalog);
    const range = { pipeline, partition, from, to };
    const options = { ...request, exclude: excluded };
    const asked = await loadBackfill(sql, catalog, services.clock.now(), range, options);
    if (asked.targets.length > 0) return { ...asked, excluded };
    throw new Refusal("invalid", `${pipeline.name} has no slot from ${from} to ${to} whose time has come.`);
  }).then((result) => withForecast(services, request, result));
}

/** The longest stale first. */
export async function listStale(services: Services, actor: Actor, filter: Filter = {}): Promise<StaleWork[]> {
  const { catalog, scope } = await beginReading(services, actor, filter);
  return staleWorkIn(services.db, catalog, scope);
}

export interface StaleSelection {
  pipelines: string[];
  /** Default: all. Pipelines without partitions are not narrowed by it. */
  partitions?: string[] | undefined;
}

/** What to rerun so that none of the selection is stale. A run that read a stale one would only go stale again. */
export async function runsToRefresh(
  services: Services,
  actor: Actor,
  { pipelines, partitions }: StaleSelection,
): Promise<number[]> {
  const { catalog } = await beginReading(services, actor, {});
  const stale = await staleRunsIn(services.db, catalog, { ...EVERYTHING, pipelines: new Set(pipelines) });
  const chosen = stale.filter(({ partition }) => !partition || !partitions || partitions.includes(partition));
  return withStaleAbove(services.db, chosen);
}
