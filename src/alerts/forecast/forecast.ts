import { inPages, mapInSlices, runInSlices } from "../../platform/slices.ts";
import { isFinalRun, type Run, idsOf } from "../../model/run.ts";
import { loadParentEdges } from "../../scheduler/tables/edges.ts";
import type { Services } from "../../services.ts";
import { indexedTransaction } from "../work.ts";
import { forecasting } from "./critical-path.ts";
import { loadSteps, stepsOf } from "./steps.ts";

/** Milliseconds until the last of these runs ends, upstream work included. Undefined if one is stuck or has no history. */
export async function timeLeftOfAll(services: Services, runs: Run[]): Promise<number | undefined> {
  const ids = idsOf(runs.filter((run) => !isFinalRun(run.state)));
  if (ids.length === 0) return undefined;
  const catalog = await services.engine.catalog();
  const steps = await indexedTransaction(services.db, (tx) => loadSteps(tx, catalog, ids));
  const now = services.clock.now().getTime();
  const results = await runInSlices(forecasting([...steps.values()], now));
  const own = ids.map((id) => results.get(steps.get(id)!));
  if (own.some((outlook) => !outlook || outlook.stuck || outlook.evidence === 0)) return undefined;
  return Math.floor(Math.max(...own.map((outlook) => outlook!.finish))) - now;
}

/** Milliseconds to run all of these afresh, in order and within `maxActiveRuns`. Undefined if one has no history. */
export async function estimateDuration({ db, engine }: Services, runs: Run[]): Promise<number | undefined> {
  if (runs.length === 0) return undefined;
  // A preview holds runs that are not stored yet, whose ids may not tell them apart.
  const places = new Map(runs.map((run, place) => [run.id, place]));
  const edges = await inPages(
    [...places.keys()].filter((id) => id > 0),
    (ids) => loadParentEdges(db, ids),
  );
  const steps = await stepsOf(
    db,
    { ...(await engine.catalog()), pauses: [] },
    await mapInSlices(runs, (run, place): Run => ({ ...run, id: place, state: "queued" })),
    edges.flatMap((edge) => {
      const parentId = places.get(edge.parentId!);
      return parentId === undefined ? [] : { ...edge, childId: places.get(edge.childId)!, parentId };
    }),
  );
  for (const step of steps.values()) step.slot = 0;
  const results = [...(await runInSlices(forecasting([...steps.values()], 0))).values()];
  if (results.some((outlook) => outlook.evidence === 0)) return undefined;
  return Math.round(Math.max(...results.map((outlook) => outlook.finish)));
}
