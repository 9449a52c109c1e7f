import { randomUUID, createHash } from "node:crypto";
import { aboutRuns, recordAudit } from "../tables/audit.ts";
import { loadRuns } from "../tables/runs/load.ts";
import { settle } from "../engine/settle.ts";
import { takenAlong } from "../engine/undo-rerun.ts";
import { type Actor, actorKey } from "../../model/permissions.ts";
import type { Catalog } from "../../model/catalog.ts";
import { followersOf } from "../../model/schedules/schedule-of.ts";
import { groupedBy } from "../../model/group-by.ts";
import { idsOf, isUnstarted, pipelinesOf, type Run } from "../../model/run.ts";
import { type Pause, pausesOver } from "../../model/pause.ts";
import { applyCascade, type RerunOrigin } from "../planner/apply-cascade.ts";
import { type Cascade, type CascadeEdge, type CascadeOptions, planCascade } from "../planner/cascade.ts";
import type { Services } from "../../services.ts";
import type { Sql, Transaction } from "../../platform/storage/database.ts";
import { keyInUse, PreviewChanged } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { loadDownstream, tooManyRuns, withKeptTasks } from "../planner/load-cascade.ts";
import { insertRerun, loadRerun } from "../tables/reruns.ts";
import { Engine } from "../engine/engine.ts";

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

interface Targets {
  targets: Run[];
  /** The pipelines to leave out. */
  excluded: string[];
  /** Dependants that stored edges would not lead to, with their edges. */
  below?: Run[];
  links?: CascadeEdge[];
  fromTask?: RerunOrigin["fromTask"];
}

/** Reads and checks a request inside the transaction. `repeats` are the runs of a rerun that did the same first. */
type ResolveCascade = (sql: Sql, catalog: Catalog) => Promise<Targets | { repeats: Run[] }>;

interface Plan extends Cascade {
  /** The pipelines that were left out. */
  excluded: string[];
  /** Pipelines that get their run when an ad hoc run here first succeeds. Those left out are held. */
  followers: string[];
  /** Pipelines whose runs take a newer definition than they had. */
  newVersions: string[];
  /** The same for two plans that would do the same to the same runs. */
  fingerprint: string;
}

/** An unstarted run may move between waiting and queued: either way it runs once. */
function fingerprintOf(plan: Omit<Plan, "fingerprint">): string {
  const { runs, leftStale, held, carryOn, followers, newVersions } = plan;
  const facts = [
    ...runs.map((run) => {
      const state = run.held ? "held" : isUnstarted(run.state) ? "open" : run.state;
      return ["run", run.pipeline, run.partition, run.slotKey ?? run.id, run.generation, state];
    }),
    ...leftStale.map(({ run, why }) => ["stale", run.id, why]),
    ...held.map(({ run, why }) => ["held", run.id, why]),
    ...carryOn.map((run) => ["on", run.id]),
    ...followers.map((name) => ["follower", name]),
    ...newVersions.map((name) => ["new", name]),
  ];
  const text = facts
    .map((fact) => JSON.stringify(fact))
    .sort()
    .join();
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}

/** What a rerun or backfill of the targets would do, as things stand. */
async function loadPlan(sql: Sql, catalog: Catalog, options: CascadeOptions, asked: Targets): Promise<Plan> {
  const { targets, excluded, below = [], links = [] } = asked;
  const stored = await loadDownstream(sql, [...targets, ...below]);
  const allBelow = [...stored.below, ...below];
  const choices = { ...options, exclude: excluded };
  const known = await withKeptTasks(sql, catalog, targets, stored.links, asked.fromTask);
  const cascade = planCascade(targets, allBelow, [...known, ...links], catalog.pipelines, choices);
  if (cascade.runs.length > LIMITS.runsInRerun) throw tooManyRuns();
  const namesOf = (test: (run: Run) => boolean): string[] => pipelinesOf(cascade.runs.filter(test));
  const newVersions = namesOf(
    (run) => (catalog.pipelines.get(run.pipeline)?.version ?? run.version) !== run.version,
  );
  const followers = namesOf((run) => !run.slot && !run.succeededAt)
    .flatMap((name) => followersOf(catalog, name))
    // One that needs only some tasks may have had its run already.
    .filter(
      ({ name, after }) => !after.some(({ task }) => task) || !allBelow.some((run) => run.pipeline === name),
    )
    .map(({ name }) => name);
  const plan = { ...cascade, excluded, newVersions, followers: [...new Set(followers)] };
  return { ...plan, fingerprint: fingerprintOf(plan) };
}

/** What was asked for, apart from which runs. It is stored, to recognise a repeated request. */
export function rerunKind(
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
  const noRuns = { leftStale: [], held: [], carryOn: [] };
  const noPipelines = { excluded: [], followers: [], newVersions: [] };
  return { ...noRuns, ...noPipelines, pauses: [], groupId, repeated: true, runs, fingerprint: "" };
}

/**
 * What reruns and backfills share: a preview only reads, and the real thing plans afresh in its transaction.
 * `subject` says in short what was asked for.
 */
export async function runCascade(
  services: Services,
  actor: Actor,
  { origin, subject }: { origin: RerunOrigin["origin"]; subject: string },
  request: CascadeRequest,
  resolve: ResolveCascade,
): Promise<RerunResult> {
  const key = request.idempotencyKey;
  // Keys chosen by programs must not meet the ids that Slack's previews carry.
  const groupId = key === undefined ? (request.requestId ?? randomUUID()) : `api:${key}`;
  if (request.dryRun) {
    const catalog = await services.engine.catalog();
    const asked = await resolve(services.db, catalog);
    if ("repeats" in asked) return repeatOf(groupId, asked.repeats);
    const planned = await loadPlan(services.db, catalog, request, asked);
    return { ...planned, groupId, repeated: false, pauses: [] };
  }
  return Engine.transact(services.engine, async (batch) => {
    const { tx, snapshot } = batch;
    const asked = await resolve(tx, snapshot.catalog);
    const kind = rerunKind(origin, request);
    const earlier = await loadRerun(tx, groupId);
    if (earlier) {
      // Only a key must mean one request. The previews of one Slack request share its id, however its choices changed.
      const differs = earlier.kind !== kind || (earlier.subject ?? subject) !== subject;
      if (key !== undefined && differs) throw keyInUse(key);
      return repeatOf(groupId, await loadRuns(tx, earlier.runIds));
    }
    const startedBy = actorKey(actor);
    const row = { id: groupId, kind, subject, requestedBy: startedBy, createdAt: snapshot.now };
    if ("repeats" in asked) {
      // The key is used up all the same, or repeating the call once those runs have ended would start them again.
      if (key !== undefined)
        await insertRerun(tx, { ...row, runIds: idsOf(asked.repeats), ownersTold: true });
      return repeatOf(asked.repeats[0]?.groupId ?? groupId, asked.repeats);
    }

    const planned = await loadPlan(tx, snapshot.catalog, request, asked);
    if (request.preview !== undefined && request.preview !== planned.fingerprint) throw new PreviewChanged();
    const cause = { origin, groupId, startedBy, watched: request.watched ?? false, fromTask: asked.fromTask };
    const along = takenAlong(planned.runs);
    const runs = await applyCascade(batch, planned, cause);
    await settle(batch);
    const leftStale = planned.leftStale.map(({ run, why }) => ({ run: { ...run, stale: true }, why }));
    await insertRerun(tx, {
      ...row,
      runIds: idsOf(runs),
      takenAlong: along,
      excluded: planned.excluded,
      staleRunIds: leftStale.map(({ run }) => run.id),
      askedRunIds: leftStale.filter(({ why }) => why === "ask").map(({ run }) => run.id),
      heldRunIds: planned.held.filter(({ why }) => why !== "below-held").map(({ run }) => run.id),
    });
    const from = asked.targets[0]!.pipeline;
    const entry = { at: snapshot.now, actor, action: origin, why: request.why };
    for (const [pipeline, own] of groupedBy(runs, (run) => run.pipeline)) {
      const detail = { runs: own.length, ...(pipeline !== from && { downstreamOf: from }) };
      batch.gather(recordAudit, aboutRuns(own, entry, detail));
    }
    const pauses = pausesOver(snapshot.catalog, runs, snapshot.now);
    const result = { ...planned, groupId, repeated: false, runs, leftStale, pauses };
    await request.onStarted?.(tx, result);
    return result;
  });
}
