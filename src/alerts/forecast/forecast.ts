import { isFinalRun, type Run } from "../../model/run.ts";
import { loadParentEdges } from "../../scheduler/tables/edges.ts";
import type { Services } from "../../services.ts";
import { indexedTransaction } from "../work.ts";
import { outlooks } from "./critical-path.ts";
import { loadSteps, stepsOf } from "./steps.ts";

/** When each unfinished run should end, upstream work included. One that is stuck or has no history is left out. */
async function expectedFinishes({ db, engine, clock }: Services, runs: Run[]): Promise<Map<number, Date>> {
  const ids = runs.filter((run) => !isFinalRun(run.state)).map((run) => run.id);
  const finishes = new Map<number, Date>();
  if (ids.length === 0) return finishes;
  const catalog = await engine.catalog();
  const steps = await indexedTransaction(db, (tx) => loadSteps(tx, catalog, ids));
  const results = outlooks([...steps.values()], clock.now().getTime());
  for (const id of ids) {
    const step = steps.get(id);
    const outlook = step && results.get(step);
    if (outlook && !outlook.stuck && outlook.evidence > 0) finishes.set(id, new Date(outlook.finish));
  }
  return finishes;
}

/** Milliseconds until the last of these runs ends, if every unfinished one can be forecast. */
export async function timeLeftOfAll(services: Services, runs: Run[]): Promise<number | undefined> {
  const now = services.clock.now().getTime();
  const finishes = await expectedFinishes(services, runs);
  if (finishes.size === 0 || runs.some((run) => !isFinalRun(run.state) && !finishes.has(run.id)))
    return undefined;
  return Math.max(...[...finishes.values()].map((finish) => finish.getTime())) - now;
}

export function timeLeft(services: Services, run: Run): Promise<number | undefined> {
  return timeLeftOfAll(services, [run]);
}

/** Milliseconds to run all of these afresh, in order and within `maxActiveRuns`. Undefined if one has no history. */
export async function estimateDuration({ db, engine }: Services, runs: Run[]): Promise<number | undefined> {
  if (runs.length === 0) return undefined;
  // A preview holds runs that are not stored yet, whose ids may not tell them apart.
  const places = new Map(runs.map((run, place) => [run.id, place]));
  const edges = await loadParentEdges(db, [...places.keys()]);
  const steps = await stepsOf(
    db,
    { ...(await engine.catalog()), pauses: [] },
    runs.map((run, place) => ({ ...run, id: place, state: "queued" })),
    edges
      .filter((edge) => edge.parentId !== null && places.has(edge.parentId))
      .map((edge) => ({
        ...edge,
        childId: places.get(edge.childId)!,
        parentId: places.get(edge.parentId!)!,
      })),
  );
  for (const step of steps.values()) step.slot = 0;
  const results = [...outlooks([...steps.values()], 0).values()];
  if (results.some((outlook) => outlook.evidence === 0)) return undefined;
  return Math.round(Math.max(...results.map((outlook) => outlook.finish)));
}
