import { recordAudit } from "../tables/audit.ts";
import { type Catalog, keysFor } from "../../model/catalog.ts";
import type { Batch } from "../engine/batch.ts";
import { pauseKey } from "../rules/limit-keys.ts";
import { type Actor, actorKey } from "../../model/permissions.ts";
import { earliest } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import {
  openPauses,
  type Pause,
  pauseAt,
  pauseName,
  type PauseScope,
  pipelinesUnder,
} from "../../model/pause.ts";
import type { Services } from "../../services.ts";
import { endPauses, insertPause } from "../tables/catalog.ts";
import { countUnstartedSlots } from "../tables/runs/lookups.ts";
import { Engine } from "../engine/engine.ts";

export interface PauseRequest extends PauseScope {
  why?: string | undefined;
  /** Default: now. */
  from?: Date | undefined;
  /** Default: until someone resumes it. */
  until?: Date | undefined;
}

export interface ResumeResult {
  pauses: Pause[];
  /** Other pauses, in force or to come, over some of the same runs. */
  remaining: Pause[];
  /** The slots that passed under it, of what nothing holds any more. */
  missed: number;
}

/** Asking twice alike makes one pause. */
export function startPause(services: Services, actor: Actor, request: PauseRequest): Promise<Pause> {
  const { until: endsAt = null, why } = request;
  const asked = { ...request, endsAt, pausedBy: actorKey(actor), reason: why ?? null };
  const subject = pauseName(request);
  return Engine.transact(services.engine, async (batch) => {
    const { catalog, now } = batch.snapshot;
    const startsAt = request.from && request.from > now ? request.from : now;
    if (endsAt && endsAt <= startsAt) throw new Refusal("invalid", "The pause would end before it begins.");
    const same = openPauses(catalog, now).find(
      (one) =>
        pauseName(one) === subject &&
        one.pausedBy === asked.pausedBy &&
        one.reason === asked.reason &&
        Math.max(+one.startsAt, +now) === +startsAt &&
        one.endsAt?.getTime() === endsAt?.getTime(),
    );
    if (same) return same;
    const stored = await insertPause(batch.tx, { ...asked, startsAt });
    await batch.reloadCatalog();
    const detail = { from: startsAt.toISOString(), until: endsAt?.toISOString() ?? null };
    await recordAudit(batch.tx, [{ at: now, actor, action: "pause", subject, why, detail }]);
    return stored;
  });
}

async function missedSlots({ snapshot, tx }: Batch, scope: PauseScope, since: Date): Promise<number> {
  const { catalog, now } = snapshot;
  if (scope.kind === "pool") return 0;
  const keys = pipelinesUnder(catalog, scope)
    .flatMap((pipeline) =>
      keysFor(catalog, pipeline, scope.kind === "partition" ? scope.target : "").map((partition) => ({
        pipeline: pipeline.name,
        partition,
      })),
    )
    .filter((key) => !pauseAt(catalog, key, now));
  return countUnstartedSlots(tx, keys, since, now);
}

/** Ends the pauses that `choose` picks inside the transaction, so that two people cannot both end the same one. */
export function liftPauses(
  services: Services,
  actor: Actor,
  why: string | undefined,
  choose: (catalog: Catalog, now: Date) => { scope: PauseScope; ending: Pause[]; remaining: Pause[] },
): Promise<ResumeResult> {
  return Engine.transact(services.engine, async (batch) => {
    const { snapshot, tx } = batch;
    const { scope, ending, remaining } = choose(snapshot.catalog, snapshot.now);
    const ids = ending.map(({ id }) => id);
    const pauses = await endPauses(tx, ids, snapshot.now);
    for (const id of ids) snapshot.agenda.openings.set(pauseKey(id), 1);
    await batch.reloadCatalog();
    await recordAudit(tx, [{ at: snapshot.now, actor, action: "resume", subject: pauseName(scope), why }]);
    const since = earliest(pauses.map(({ startsAt }) => startsAt))!;
    return { pauses, remaining, missed: await missedSlots(batch, scope, since) };
  });
}
