import { randomUUID } from "node:crypto";
import { auditedRuns, recordAudit } from "../access/audit.ts";
import { estimateDuration } from "../alerts/forecast.ts";
import { loadRuns } from "../engine/queries.ts";
import { settle } from "../engine/settle.ts";
import { type Actor, actorKey } from "../model/actor.ts";
import type { Catalog } from "../model/catalog.ts";
import { groupedBy } from "../model/group-by.ts";
import { LIMITS } from "../model/limits.ts";
import type { Run } from "../model/run.ts";
import { applyCascade, type Cause } from "../planner/apply-cascade.ts";
import { type Cascade, type CascadeOptions, type Link, planCascade } from "../planner/cascade.ts";
import { loadDownstream, tooManyRuns } from "../planner/downstream.ts";
import type { Services } from "../services.ts";
import type { Sql, Transaction } from "../storage/database.ts";
import { findPipeline } from "./names.ts";

export interface CascadeRequest extends CascadeOptions {
  /** Asking again with the same id does nothing more. It becomes the group's id. */
  requestId?: string | undefined;
  dryRun?: boolean | undefined;
  watched?: boolean | undefined;
  why?: string | undefined;
  /** Writes in the transaction that resets the runs. */
  onStarted?: ((tx: Transaction, result: RerunResult) => Promise<unknown>) | undefined;
}

/** In a preview the runs are as they are now, and those that a backfill would create have negative ids. */
export interface RerunResult extends Cascade {
  groupId: string;
  /** It had been asked for already, so nothing new was started. */
  repeated: boolean;
  /** Pipelines whose runs take a newer definition than they had. */
  newVersions: string[];
  /** Milliseconds; in a preview, where there is history to go by. */
  estimate?: number | undefined;
}

/** The runs that were asked for, with any below them that stored edges would not lead to. Or the rerun that beat us to it. */
export type Asked =
  | { targets: Run[]; below?: Run[]; links?: Link[]; fromTask?: Cause["fromTask"] }
  | { repeats: Run[] };

export function kindOf(
  origin: Cause["origin"],
  request: CascadeOptions & { fromTask?: string | undefined },
): string {
  const { downstream, fromTask, laterPeriods, exclude = [] } = request;
  const without = exclude.map((name) => `-${name}`).sort();
  return [origin, downstream && "downstream", fromTask, laterPeriods && "+later", ...without]
    .filter(Boolean)
    .join(" ");
}

async function plan(
  sql: Sql,
  catalog: Catalog,
  request: CascadeRequest,
  asked: Exclude<Asked, { repeats: Run[] }>,
): Promise<Cascade & { newVersions: string[] }> {
  const { targets, below = [], links = [] } = asked;
  const stored = await loadDownstream(sql, [...targets, ...below]);
  const exclude = request.exclude?.map((name) => findPipeline(catalog, name).name);
  const cascade = planCascade(
    targets,
    [...stored.below, ...below],
    [...stored.links, ...links],
    catalog.pipelines,
    { ...request, exclude },
  );
  if (cascade.runs.length > LIMITS.runsInRerun) throw tooManyRuns();
  const outdated = cascade.runs.filter(
    (run) => (catalog.pipelines.get(run.pipeline)?.version ?? run.version) !== run.version,
  );
  return { ...cascade, newVersions: [...new Set(outdated.map((run) => run.pipeline))] };
}

function repeatOf(groupId: string, runs: Run[]): RerunResult {
  return { groupId, repeated: true, runs, leftStale: [], newVersions: [] };
}

/** What reruns and backfills share: a preview takes no lock, and the real thing plans afresh under it. */
export async function runCascade(
  services: Services,
  actor: Actor,
  origin: Cause["origin"],
  request: CascadeRequest,
  ask: (sql: Sql, catalog: Catalog) => Promise<Asked>,
): Promise<RerunResult> {
  const groupId = request.requestId ?? randomUUID();
  if (request.dryRun) {
    const catalog = await services.engine.catalog();
    const asked = await ask(services.db, catalog);
    if ("repeats" in asked) return repeatOf(groupId, asked.repeats);
    const planned = await plan(services.db, catalog, request, asked);
    return { ...planned, groupId, repeated: false, estimate: await estimateDuration(services, planned.runs) };
  }
  return services.engine.transact(async (batch) => {
    const { tx, snapshot } = batch;
    const asked = await ask(tx, snapshot.catalog);
    const [earlier] = await tx.query<{ runIds: number[] }>("select run_ids from reruns where id = $1", [
      groupId,
    ]);
    if (earlier) return repeatOf(groupId, await loadRuns(tx, earlier.runIds));
    if ("repeats" in asked) return repeatOf(asked.repeats[0]?.groupId ?? groupId, asked.repeats);

    const planned = await plan(tx, snapshot.catalog, request, asked);
    const startedBy = actorKey(actor);
    const cause = { origin, groupId, startedBy, watched: request.watched ?? false, fromTask: asked.fromTask };
    const runs = await applyCascade(batch, planned.runs, cause);
    await settle(batch);
    const leftStale = planned.leftStale.map(({ run, why }) => ({ run: { ...run, stale: true }, why }));
    const toAsk = leftStale.filter(({ why }) => why === "ask").map(({ run }) => run.id);
    await tx.query(
      "insert into reruns (id, kind, requested_by, run_ids, asked_run_ids, created_at) values ($1, $2, $3, $4, $5, $6)",
      [
        groupId,
        kindOf(origin, request),
        startedBy,
        JSON.stringify(runs.map((run) => run.id)),
        JSON.stringify(toAsk),
        snapshot.now,
      ],
    );
    const from = asked.targets[0]!.pipeline;
    await recordAudit(
      tx,
      [...groupedBy(runs, (run) => run.pipeline)].map(([subject, own]) => ({
        at: snapshot.now,
        actor,
        action: origin,
        subject,
        runId: own[0]!.id,
        why: request.why,
        detail: { ...auditedRuns(own), runs: own.length, ...(subject !== from && { downstreamOf: from }) },
      })),
    );
    const result = { groupId, repeated: false, runs, leftStale, newVersions: planned.newVersions };
    await request.onStarted?.(tx, result);
    return result;
  });
}
