import { type Catalog, setsInUse } from "../../model/catalog.ts";
import { type Action, type Actor, actorKey, authorize, isAllowed } from "../../model/permissions.ts";
import { Refusal } from "../../model/errors.ts";
import {
  isInForce,
  openPauses,
  type Pause,
  type PauseKind,
  pauseName,
  type PauseScope,
  pauseTouches,
  pipelinesUnder,
} from "../../model/pause.ts";
import type { Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import {
  liftPauses,
  type PauseRequest,
  type ResumeResult,
  startPause,
  threatenedBy,
} from "../../scheduler/index.ts";
import { getCatalog } from "../pipelines/catalog.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { findMatching, findKeyIn, findName } from "../../model/grammar/names.ts";
import { namesIn } from "../../model/grammar/topics.ts";
import { defaultSet, partitionWord } from "../../model/partition.ts";
import { isLabelKind } from "../../model/labels.ts";

export interface PauseResult {
  pause: Pause;
  pipelines: string[];
  /** Runs, here or downstream, that the pause holds up and that have a deadline during it or soon after. */
  threatened: Run[];
}

/** One pause by its id, or those of a target. `all` takes other people's and those to come as well. */
export type ResumeRequest =
  | { id: number; why?: string | undefined }
  | (PauseScope & { all?: boolean | undefined; why?: string | undefined });

/** The target has several pauses, and ending the wrong one would undo somebody's decision. */
export class WhichPause extends Refusal {
  readonly pauses: Pause[];

  constructor(pauses: Pause[]) {
    const listed = pauses.map(
      ({ id, pausedBy, reason }) => `${id} by ${pausedBy}${reason ? ` (${reason})` : ""}`,
    );
    super(
      "conflict",
      `${pauseName(pauses[0]!)} has several pauses: ${listed.join(", ")}. Resume one by its id, or all.`,
    );
    this.pauses = pauses;
  }
}

/** A key needs its set named only if several sets have it. The default set's name also stands for any set. */
function resolvePartition(catalog: Catalog, typed: PauseScope): PauseScope {
  const sets = setsInUse(catalog).sort();
  const inSet = (set: string, key: string): PauseScope => ({
    kind: "partition",
    set,
    target: findKeyIn(catalog, set, key),
  });
  const { set, target } = typed;
  if (set && set !== defaultSet()) return inSet(findName(set, sets, "set of partitions called"), target);
  const holding = sets.filter((one) => catalog.partition(one, target));
  if (set && holding.includes(set)) return inSet(set, target);
  if (holding.length > 1) {
    const names = holding.map((one) => pauseName(inSet(one, target)));
    throw new Refusal("invalid", `"${target}" could be ${names.join(" or ")}. Which one?`);
  }
  if (holding[0]) return inSet(holding[0], target);
  const named = sets.find((one) => target.startsWith(`${one}/`));
  return named ? inSet(named, target.slice(named.length + 1)) : inSet(partitionWord(), target);
}

function resolveScope(catalog: Catalog, typed: PauseScope): PauseScope {
  const { kind, target } = typed;
  if (kind === "partition") return resolvePartition(catalog, typed);
  if (typed.set) throw new Refusal("invalid", `Only a partition has a set, and this is a ${kind}.`);
  return { kind, set: null, target: resolveName(catalog, kind, target) };
}

function resolveName(catalog: Catalog, kind: PauseKind, typed: string): string {
  if (isLabelKind(kind)) return findName(typed, namesIn(catalog, kind), kind);
  if (kind === "pool") return findName(typed, Object.keys(catalog.pools), "pool");
  const [name] = findMatching(typed, catalog.pipelines.keys(), "pipeline");
  return typed.includes("*") ? typed.toLowerCase() : name!;
}

/** Whether some run could be held by both. */
function overlap(catalog: Catalog, a: PauseScope, b: PauseScope): boolean {
  const partition = a.kind === "partition" ? a.target : b.target;
  return pipelinesUnder(catalog, a).some(({ name }) =>
    pauseTouches(catalog, b, { pipeline: name, partition }),
  );
}

/** Owners may pause their own pipelines; a partition or a pool belongs to everyone. */
function actionsToPause(kind: PauseKind, pipelines: Pipeline[]): Action[] {
  if (kind === "partition") return [{ kind: "partitions" }];
  if (kind === "pool" || pipelines.length === 0) return [{ kind: "operate" }];
  return pipelines.map((pipeline) => ({ kind: "run", pipeline }));
}

function authorizeScope({ project }: Services, actor: Actor, kind: PauseKind, pipelines: Pipeline[]): void {
  for (const action of actionsToPause(kind, pipelines)) authorize(project.settings, actor, action);
}

export function mayResume({ project }: Services, actor: Actor, catalog: Catalog, scope: PauseScope): boolean {
  return actionsToPause(scope.kind, pipelinesUnder(catalog, scope)).every((action) =>
    isAllowed(project.settings, actor, action),
  );
}

function sameScope(a: PauseScope, b: PauseScope): boolean {
  return pauseName(a) === pauseName(b);
}

/** Nothing under the pause starts; running tasks finish. No other pause changes. */
export async function pause(services: Services, actor: Actor, request: PauseRequest): Promise<PauseResult> {
  const { db, engine, clock } = services;
  const catalog = await engine.catalog();
  const scope = resolveScope(catalog, request);
  const under = pipelinesUnder(catalog, scope);
  authorizeScope(services, actor, scope.kind, under);
  const stored = await startPause(services, actor, { ...request, ...scope });
  const threatened = await threatenedBy(db, await engine.catalog(), stored, clock.now());
  return { pause: stored, pipelines: under.map(({ name }) => name), threatened };
}

function touching(catalog: Catalog, scope: PauseScope, now: Date): Pause[] {
  return openPauses(catalog, now).filter((one) => sameScope(one, scope) || overlap(catalog, scope, one));
}

function scopeToResume(catalog: Catalog, request: ResumeRequest, now: Date): PauseScope {
  // What was paused may since have been removed, and must still be resumable.
  if (!("id" in request))
    return openPauses(catalog, now).find((one) => sameScope(one, request)) ?? resolveScope(catalog, request);
  const found = catalog.pauses.find(({ id }) => id === request.id);
  if (found) return found;
  throw new Refusal("not_found", `There is no pause ${request.id}, or it ended long ago.`);
}

/** Of a target's pauses: the actor's own in force, or else the one person's that can be meant. Those to come go last. */
function meantPauses(pauses: Pause[], actor: Actor, now: Date): Pause[] {
  const isOwn = ({ pausedBy }: Pause): boolean => pausedBy === actorKey(actor);
  const inForce = pauses.filter((one) => isInForce(one, now));
  const likeliest = inForce.length > 0 ? inForce : pauses;
  if (likeliest.some(isOwn)) return likeliest.filter(isOwn);
  if (pauses.some(isOwn) || new Set(likeliest.map(({ pausedBy }) => pausedBy)).size > 1)
    throw new WhichPause(pauses);
  return likeliest;
}

/** Ends a pause, or calls off one that is still to come. */
export function resume(services: Services, actor: Actor, request: ResumeRequest): Promise<ResumeResult> {
  return liftPauses(services, actor, request.why, (catalog, now) => {
    const scope = scopeToResume(catalog, request, now);
    authorizeScope(services, actor, scope.kind, pipelinesUnder(catalog, scope));
    const near = touching(catalog, scope, now);
    const named = near.filter((one) => ("id" in request ? one.id === request.id : sameScope(one, scope)));
    if (named.length === 0) {
      const problem =
        "id" in request ? "That pause has ended already." : `${pauseName(scope)} has no pause of its own.`;
      const hint = near.length > 0 ? ` These pauses touch it: ${near.map(pauseName).join(", ")}.` : "";
      throw new Refusal("conflict", problem + hint);
    }
    const ending = "id" in request || request.all ? named : meantPauses(named, actor, now);
    return { scope, ending, remaining: near.filter((one) => !ending.includes(one)) };
  });
}

/** Those in force or still to come. */
export async function listPauses(services: Services, actor: Actor): Promise<Pause[]> {
  return openPauses(await getCatalog(services, actor), services.clock.now());
}
