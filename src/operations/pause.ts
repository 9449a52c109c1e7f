import { recordAudit } from "../access/audit.ts";
import { authorize } from "../access/permissions.ts";
import { keysFor } from "../engine/ad-hoc.ts";
import { pauseKey } from "../engine/rules/limit-keys.ts";
import { type Actor, actorKey } from "../model/actor.ts";
import type { Catalog } from "../model/catalog.ts";
import { Refusal } from "../model/errors.ts";
import type { Pause, PauseKind } from "../model/pause.ts";
import type { Run } from "../model/run.ts";
import type { Services } from "../services.ts";
import { authorizeScope, covered, resolveTarget, subjectOf } from "./pause-scope.ts";
import { threatenedBy } from "./pause-threats.ts";

export interface PauseTarget {
  kind: PauseKind;
  target: string;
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

/** Nothing under the pause starts; running tasks finish. Pausing what is paused already replaces that pause. */
export async function pause(services: Services, actor: Actor, request: PauseRequest): Promise<PauseResult> {
  const { kind, until = null, why = null } = request;
  const result = await services.engine.transact(async (batch) => {
    const { snapshot, tx } = batch;
    const { catalog, now } = snapshot;
    const target = resolveTarget(catalog, kind, request.target);
    const pipelines = covered(catalog, { kind, target });
    authorizeScope(services, actor, kind, pipelines);
    const from = request.from && request.from > now ? request.from : now;
    if (until && until <= from) throw new Refusal("invalid", "The pause would end before it begins.");
    const replaced = await tx.query<{ id: number }>(
      `update pauses set ends_at = $3 where kind = $1 and target = $2 and starts_at <= $3
         and (ends_at is null or ends_at > $3) returning id`,
      [kind, target, from],
    );
    for (const { id } of replaced) snapshot.agenda.openings.set(pauseKey(id), 1);
    const [stored] = await tx.query<Pause>(
      "insert into pauses (kind, target, starts_at, ends_at, paused_by, reason) values ($1, $2, $3, $4, $5, $6) returning *",
      [kind, target, from, until, actorKey(actor), why],
    );
    await batch.reloadCatalog();
    const detail = { from: from.toISOString(), until: until?.toISOString() ?? null };
    await recordAudit(tx, [
      { at: now, actor, action: "pause", subject: subjectOf(stored!), why: request.why, detail },
    ]);
    return { pause: stored!, pipelines: pipelines.map(({ name }) => name) };
  });
  const { db, engine, clock } = services;
  return { ...result, threatened: await threatenedBy(db, await engine.catalog(), result.pause, clock.now()) };
}

function openPauses(catalog: Catalog, now: Date): Pause[] {
  return catalog.pauses.filter(({ startsAt, endsAt }) => !endsAt || (endsAt > now && endsAt > startsAt));
}

/** Ends the target's pause or, if it has none now, calls off those to come. `missed` counts the slots that passed under it. */
export function resume(
  services: Services,
  actor: Actor,
  request: PauseTarget,
): Promise<{ pauses: Pause[]; missed: number }> {
  const { kind } = request;
  return services.engine.transact(async (batch) => {
    const { snapshot, tx } = batch;
    const { catalog, now } = snapshot;
    const open = openPauses(catalog, now);
    // What was paused may since have been removed, and must still be resumable.
    const target = open.some((one) => one.kind === kind && one.target === request.target)
      ? request.target
      : resolveTarget(catalog, kind, request.target);
    const pipelines = covered(catalog, { kind, target });
    authorizeScope(services, actor, kind, pipelines);
    const own = open.filter((one) => one.kind === kind && one.target === target);
    const active = own.filter((one) => one.startsAt <= now);
    if (own.length === 0) {
      const wider = open.filter((one) =>
        covered(catalog, one).some((pipeline) => pipelines.includes(pipeline)),
      );
      const hint = wider.length > 0 ? ` These pauses touch it: ${wider.map(subjectOf).join(", ")}.` : "";
      throw new Refusal("conflict", `${subjectOf({ kind, target })} has no pause of its own.${hint}`);
    }
    const ids = (active.length > 0 ? active : own).map((one) => one.id);
    const pauses = await tx.query<Pause>(
      "update pauses set ends_at = greatest(starts_at, $2) where id = any($1) returning *",
      [ids, now],
    );
    for (const id of ids) snapshot.agenda.openings.set(pauseKey(id), 1);
    await batch.reloadCatalog();
    await recordAudit(tx, [
      { at: now, actor, action: "resume", subject: subjectOf({ kind, target }), why: request.why },
    ]);
    const keys =
      kind === "pool"
        ? []
        : pipelines.flatMap((pipeline) =>
            keysFor(catalog, pipeline, kind === "partition" ? target : "").map((partition) => ({
              pipeline: pipeline.name,
              partition,
            })),
          );
    const [slots] = await tx.query<{ missed: number }>(
      `select count(*) as missed from json_to_recordset($1) as key(pipeline text, partition text)
       join runs using (pipeline, partition) where slot >= $2 and slot <= $3 and started_at is null`,
      [JSON.stringify(keys), pauses[0]!.startsAt, now],
    );
    return { pauses, missed: slots!.missed };
  });
}

/** Those in force or still to come. */
export async function listPauses(services: Services, actor: Actor): Promise<Pause[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return openPauses(await services.engine.catalog(), services.clock.now());
}
