import { recordAudit } from "../../scheduler/tables/audit.ts";
import { authorize } from "../../model/permissions.ts";
import { keysFor, type Catalog } from "../../model/catalog.ts";
import type { Batch } from "../../scheduler/engine/batch.ts";
import { pauseKey } from "../../scheduler/rules/limit-keys.ts";
import { type Actor, actorKey } from "../../model/actor.ts";
import { earliest } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import { isInForce, openPauses, type Pause, pauseAt, pauseName, type PauseScope } from "../../model/pause.ts";
import type { Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { authorizeScope, covered, overlap, resolveScope } from "./pause-scope.ts";
import { threatenedBy } from "./pause-threats.ts";

export interface PauseTarget extends PauseScope {
  why?: string | undefined;
}

export interface PauseRequest extends PauseTarget {
  /** Default: now. */
  from?: Date | undefined;
  /** Default: until someone resumes it. */
  until?: Date | undefined;
}

export interface PauseResult {
  pause: Pause;
  pipelines: string[];
  /** Runs, here or downstream, that the pause holds up and that have a deadline during it or soon after. */
  threatened: Run[];
}

/** One pause by its id, or those of a target. `all` takes other people's and those to come as well. */
export type ResumeRequest =
  | { id: number; why?: string | undefined }
  | (PauseTarget & { all?: boolean | undefined });

export interface ResumeResult {
  pauses: Pause[];
  /** Other pauses, in force or to come, over some of the same runs. */
  remaining: Pause[];
  /** The slots that passed under it, of what nothing holds any more. */
  missed: number;
}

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

function sameScope(a: PauseScope, b: PauseScope): boolean {
  return pauseName(a) === pauseName(b);
}

/** Nothing under the pause starts; running tasks finish. No other pause changes. Asking twice alike makes one pause. */
export async function pause(services: Services, actor: Actor, request: PauseRequest): Promise<PauseResult> {
  const { until = null, why = null } = request;
  const pausedBy = actorKey(actor);
  const result = await services.engine.transact(async (batch) => {
    const { snapshot, tx } = batch;
    const { catalog, now } = snapshot;
    const scope = resolveScope(catalog, request);
    const under = covered(catalog, scope);
    authorizeScope(services, actor, scope.kind, under);
    const pipelines = under.map(({ name }) => name);
    const from = request.from && request.from > now ? request.from : now;
    if (until && until <= from) throw new Refusal("invalid", "The pause would end before it begins.");
    const same = openPauses(catalog, now).find(
      (one) =>
        sameScope(one, scope) &&
        one.pausedBy === pausedBy &&
        one.reason === why &&
        Math.max(+one.startsAt, +now) === +from &&
        one.endsAt?.getTime() === until?.getTime(),
    );
    if (same) return { pause: same, pipelines };
    const [stored] = await tx.query<Pause>(
      `insert into pauses (kind, target, set, starts_at, ends_at, paused_by, reason)
       values ($1, $2, $3, $4, $5, $6, $7) returning *`,
      [scope.kind, scope.target, scope.set, from, until, pausedBy, why],
    );
    await batch.reloadCatalog();
    const detail = { from: from.toISOString(), until: until?.toISOString() ?? null };
    await recordAudit(tx, [
      { at: now, actor, action: "pause", subject: pauseName(scope), why: request.why, detail },
    ]);
    return { pause: stored!, pipelines };
  });
  const { db, engine, clock } = services;
  return { ...result, threatened: await threatenedBy(db, await engine.catalog(), result.pause, clock.now()) };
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

async function missedSlots({ snapshot, tx }: Batch, scope: PauseScope, since: Date): Promise<number> {
  const { catalog, now } = snapshot;
  if (scope.kind === "pool") return 0;
  const keys = covered(catalog, scope)
    .flatMap((pipeline) =>
      keysFor(catalog, pipeline, scope.kind === "partition" ? scope.target : "").map((partition) => ({
        pipeline: pipeline.name,
        partition,
      })),
    )
    .filter((key) => !pauseAt(catalog, key, now));
  const [slots] = await tx.query<{ missed: number }>(
    `select count(*) as missed from json_to_recordset($1) as key(pipeline text, partition text)
     join runs using (pipeline, partition) where slot >= $2 and slot <= $3 and started_at is null`,
    [JSON.stringify(keys), since, now],
  );
  return slots!.missed;
}

/** Ends a pause, or calls off one that is still to come. */
export function resume(services: Services, actor: Actor, request: ResumeRequest): Promise<ResumeResult> {
  return services.engine.transact(async (batch) => {
    const { snapshot, tx } = batch;
    const { catalog, now } = snapshot;
    const scope = scopeToResume(catalog, request, now);
    authorizeScope(services, actor, scope.kind, covered(catalog, scope));
    const near = touching(catalog, scope, now);
    const named = near.filter((one) => ("id" in request ? one.id === request.id : sameScope(one, scope)));
    if (named.length === 0) {
      const problem =
        "id" in request ? "That pause has ended already." : `${pauseName(scope)} has no pause of its own.`;
      const hint = near.length > 0 ? ` These pauses touch it: ${near.map(pauseName).join(", ")}.` : "";
      throw new Refusal("conflict", problem + hint);
    }
    const ids = ("id" in request || request.all ? named : meantPauses(named, actor, now)).map(({ id }) => id);
    const pauses = await tx.query<Pause>(
      "update pauses set ends_at = greatest(starts_at, $2) where id = any($1) returning *",
      [ids, now],
    );
    for (const id of ids) snapshot.agenda.openings.set(pauseKey(id), 1);
    await batch.reloadCatalog();
    await recordAudit(tx, [
      { at: now, actor, action: "resume", subject: pauseName(scope), why: request.why },
    ]);
    const since = earliest(pauses.map(({ startsAt }) => startsAt))!;
    const remaining = near.filter(({ id }) => !ids.includes(id));
    return { pauses, remaining, missed: await missedSlots(batch, scope, since) };
  });
}

/** Those in force or still to come. */
export async function listPauses(services: Services, actor: Actor): Promise<Pause[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return openPauses(await services.engine.catalog(), services.clock.now());
}
