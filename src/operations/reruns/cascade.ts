import { randomUUID } from "node:crypto";
import { auditedRuns, recordAudit } from "../../scheduler/tables/audit.ts";
import { estimateDuration } from "../../alerts/forecast/forecast.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { settle } from "../../scheduler/engine/settle.ts";
import { takenAlong } from "../../scheduler/engine/taken-along.ts";
import { type Actor, actorKey } from "../../model/actor.ts";
import type { Catalog } from "../../model/catalog.ts";
import { later } from "../../model/clock.ts";
import { groupedBy } from "../../model/group-by.ts";
import { type Pause, pausesOver } from "../../model/pause.ts";
import type { Run } from "../../model/run.ts";
import { applyCascade, type RerunOrigin } from "../../scheduler/planner/apply-cascade.ts";
import type { CascadeOptions, CascadeEdge } from "../../scheduler/planner/cascade.ts";
import type { Services } from "../../services.ts";
import type { Sql, Transaction } from "../../platform/storage/database.ts";
import { loadPlan, type Plan, PreviewChanged } from "./cascade-plan.ts";
import { keyInUse } from "../../model/grammar/names.ts";

export interface CascadeRequest extends CascadeOptions {
  /** Asking again with the same id does nothing more. It becomes the group's id. */
  requestId?: string | undefined;
  /** A program's own name for the request. Using it for a different one is refused. */
  idempotencyKey?: string | undefined;
  dryRun?: boolean | undefined;
  /** The fingerprint of a dry run. If the plan is no longer that one, nothing starts. */
  preview?: string | undefined;
  watched?: boolean | undefined;
  why?: string | undefined;
  /** Writes in the transaction that resets the runs. */
  onStarted?: ((tx: Transaction, result: RerunResult) => Promise<unknown>) | undefined;
}

/** In a preview the runs are as they are now, and those that a backfill would create have negative ids. */
export interface RerunResult extends Plan {
  groupId: string;
  /** It had been asked for already, so nothing new was started. */
  repeated: boolean;
  /** Those that stand in its way. */
  pauses: Pause[];
  /** Milliseconds; in a preview, where there is history to go by. */
  estimate?: number | undefined;
}

/** The runs that were asked for, with any below them that stored edges would not lead to. Or the rerun that beat us to it. */
export type CascadeAsked =
  | { targets: Run[]; below?: Run[]; links?: CascadeEdge[]; fromTask?: RerunOrigin["fromTask"] }
  | { repeats: Run[] };

export function kindOf(
  origin: RerunOrigin["origin"],
  request: CascadeOptions & { fromTask?: string | undefined },
): string {
  const { downstream, fromTask, laterPeriods, exclude = [] } = request;
  const without = exclude.map((name) => `-${name}`).sort();
  return [origin, downstream && "downstream", fromTask, laterPeriods && "+later", ...without]
    .filter(Boolean)
    .join(" ");
}

function repeatOf(groupId: string, runs: Run[]): RerunResult {
  const nothing = {
    leftStale: [],
    held: [],
    carryOn: [],
    excluded: [],
    followers: [],
    newVersions: [],
    pauses: [],
  };
  return { ...nothing, groupId, repeated: true, runs, fingerprint: "" };
}

/** The runs of the request that had this id before, if one did. */
async function earlierRuns(
  sql: Sql,
  groupId: string,
  asked: { kind: string; subject: string; key: string | undefined },
): Promise<Run[] | undefined> {
  const [earlier] = await sql.query<{ runIds: number[]; kind: string; subject: string | null }>(
    "select run_ids, kind, subject from reruns where id = $1",
    [groupId],
  );
  if (!earlier) return undefined;
  // The previews of one Slack request share its id, however its choices changed.
  if (
    asked.key === undefined ||
    (earlier.kind === asked.kind && (earlier.subject ?? asked.subject) === asked.subject)
  )
    return loadRuns(sql, earlier.runIds);
  throw keyInUse(asked.key);
}

/**
 * What reruns and backfills share: a preview takes no lock, and the real thing plans afresh under it.
 * `subject` says in short what was asked for.
 */
export async function runCascade(
  services: Services,
  actor: Actor,
  { origin, subject }: { origin: RerunOrigin["origin"]; subject: string },
  request: CascadeRequest,
  ask: (sql: Sql, catalog: Catalog) => Promise<CascadeAsked>,
): Promise<RerunResult> {
  const key = request.idempotencyKey;
  // Keys chosen by programs must not meet the ids that Slack's previews carry.
  const groupId = key === undefined ? (request.requestId ?? randomUUID()) : `api:${key}`;
  if (request.dryRun) {
    const catalog = await services.engine.catalog();
    const asked = await ask(services.db, catalog);
    if ("repeats" in asked) return repeatOf(groupId, asked.repeats);
    const planned = await loadPlan(services.db, catalog, request, asked);
    const estimate = await estimateDuration(services, planned.runs);
    const now = services.clock.now();
    const pauses = pausesOver(catalog, planned.runs, now, later(now, estimate ?? 0));
    return {
      ...planned,
      groupId,
      repeated: false,
      pauses,
      estimate: pauses.length > 0 ? undefined : estimate,
    };
  }
  return services.engine.transact(async (batch) => {
    const { tx, snapshot } = batch;
    const asked = await ask(tx, snapshot.catalog);
    const kind = kindOf(origin, request);
    const earlier = await earlierRuns(tx, groupId, { kind, subject, key });
    if (earlier) return repeatOf(groupId, earlier);
    const record = (more: {
      runs: Run[];
      asked?: Run[];
      held?: Run[];
      stale?: Run[];
      along?: object[];
      excluded?: string[];
      told?: true;
    }): Promise<unknown> =>
      tx.query(
        `insert into reruns (id, kind, subject, requested_by, created_at, excluded, owners_told, taken_along,
           run_ids, asked_run_ids, held_run_ids, stale_run_ids)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
        [
          groupId,
          kind,
          subject,
          actorKey(actor),
          snapshot.now,
          more.excluded ?? [],
          more.told ?? false,
          JSON.stringify(more.along ?? []),
          ...[more.runs, more.asked, more.held, more.stale].map((runs = []) =>
            JSON.stringify(runs.map((run) => run.id)),
          ),
        ],
      );
    if ("repeats" in asked) {
      // The key is used up all the same, or repeating the call once those runs have ended would start them again.
      if (key !== undefined) await record({ runs: asked.repeats, told: true });
      return repeatOf(asked.repeats[0]?.groupId ?? groupId, asked.repeats);
    }

    const planned = await loadPlan(tx, snapshot.catalog, request, asked);
    if (request.preview !== undefined && request.preview !== planned.fingerprint) throw new PreviewChanged();
    const startedBy = actorKey(actor);
    const cause = { origin, groupId, startedBy, watched: request.watched ?? false, fromTask: asked.fromTask };
    const along = takenAlong(planned.runs);
    const runs = await applyCascade(batch, planned, cause);
    await settle(batch);
    const leftStale = planned.leftStale.map(({ run, why }) => ({ run: { ...run, stale: true }, why }));
    await record({
      runs,
      along,
      stale: leftStale.map(({ run }) => run),
      excluded: planned.excluded,
      asked: leftStale.filter(({ why }) => why === "ask").map(({ run }) => run),
      held: planned.held.filter(({ why }) => why !== "below-held").map(({ run }) => run),
    });
    const from = asked.targets[0]!.pipeline;
    await recordAudit(
      tx,
      [...groupedBy(runs, (run) => run.pipeline)].map(([pipeline, own]) => ({
        at: snapshot.now,
        actor,
        action: origin,
        subject: pipeline,
        runId: own[0]!.id,
        why: request.why,
        detail: { ...auditedRuns(own), runs: own.length, ...(pipeline !== from && { downstreamOf: from }) },
      })),
    );
    const pauses = pausesOver(snapshot.catalog, runs, snapshot.now);
    const result = { ...planned, groupId, repeated: false, runs, leftStale, pauses };
    await request.onStarted?.(tx, result);
    return result;
  });
}
