import { randomUUID } from "node:crypto";
import type { Catalog } from "../../model/catalog.ts";
import { keyInUse, PreviewChanged } from "../../model/errors.ts";
import { groupedBy } from "../../model/group-by.ts";
import { type Pause, pausesOver } from "../../model/pause.ts";
import { type Actor, actorKey } from "../../model/permissions.ts";
import { idsOf, type Run } from "../../model/run.ts";
import type { Sql, Transaction } from "../../platform/storage/database.ts";
import type { Services } from "../../services.ts";
import { Engine } from "../engine/engine.ts";
import { settle } from "../engine/settle.ts";
import { takenAlong } from "../engine/undo-rerun.ts";
import { finishOperation, performOperation } from "../large/operation.ts";
import { rerunSteps, withDrawnIds } from "../large/rerun-steps.ts";
import { applyCascade, type RerunOrigin } from "../planner/apply-cascade.ts";
import type { CascadeOptions } from "../planner/cascade.ts";
import { loadPlan, type Plan, type Targets } from "../planner/load-plan.ts";
import { aboutRuns, recordAudit } from "../tables/audit.ts";
import { loadOperation } from "../tables/large-operation.ts";
import { insertRerun, loadRerun, type Rerun } from "../tables/reruns.ts";
import { loadRuns, loadRunsInOrder } from "../tables/runs/load.ts";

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
  /** Writes in the transaction that accepts it. */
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

/** Reads and checks a request, perhaps more than once. `repeats` are the runs of a rerun that did the same first. */
type ResolveCascade = (sql: Sql, catalog: Catalog) => Promise<Targets | { repeats: Run[] }>;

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

/** One call of `runCascade`. */
interface Call {
  actor: Actor;
  origin: RerunOrigin["origin"];
  request: CascadeRequest;
  resolve: ResolveCascade;
  row: Pick<Rerun, "id" | "kind" | "subject" | "requestedBy">;
}

type NewPlan = { asked: Targets; plan: Plan };
/** `usesKey`: the key is used up all the same, or repeating the call once those runs have ended would start them again. */
type Repeat = { repeat: RerunResult; usesKey: boolean };

/** What the call comes to, as things stand. It only reads. */
async function decide(
  sql: Sql,
  catalog: Catalog,
  { request, resolve, row }: Call,
): Promise<NewPlan | Repeat> {
  const key = request.idempotencyKey;
  const asked = await resolve(sql, catalog);
  const earlier = await loadRerun(sql, row.id);
  if (earlier) {
    // Only a key must mean one request. The previews of one Slack request share its id, however its choices changed.
    const differs = earlier.kind !== row.kind || (earlier.subject ?? row.subject) !== row.subject;
    if (key !== undefined && differs) throw keyInUse(key);
    return { repeat: repeatOf(row.id, await loadRuns(sql, earlier.runIds)), usesKey: false };
  }
  if ("repeats" in asked)
    return {
      repeat: repeatOf(asked.repeats[0]?.groupId ?? row.id, asked.repeats),
      usesKey: key !== undefined,
    };
  return { asked, plan: await loadPlan(sql, catalog, request, asked) };
}

function sizeOf(decided: NewPlan | Repeat): number {
  if ("repeat" in decided) return decided.repeat.runs.length;
  const { runs, held, leftStale } = decided.plan;
  return runs.length + held.length + leftStale.length;
}

async function answerRepeat(
  tx: Transaction,
  now: Date,
  { row }: Call,
  { repeat, usesKey }: Repeat,
): Promise<RerunResult> {
  if (usesKey && !(await loadRerun(tx, row.id)))
    await insertRerun(tx, { ...row, createdAt: now, runIds: idsOf(repeat.runs), ownersTold: true });
  return repeat;
}

/** Refuses a plan that is not the one previewed. */
function causeOf({ origin, request, row }: Call, { asked, plan }: NewPlan): RerunOrigin {
  if (request.preview !== undefined && request.preview !== plan.fingerprint) throw new PreviewChanged();
  const watched = request.watched ?? false;
  return { origin, groupId: row.id, startedBy: row.requestedBy, watched, fromTask: asked.fromTask };
}

/** Stores that the plan was accepted, and by whom. `runs` are its runs with their lasting ids. */
async function record(
  tx: Transaction,
  { catalog, now }: { catalog: Catalog; now: Date },
  { actor, origin, request, row }: Call,
  { asked, plan }: NewPlan,
  { runs, ...more }: { runs: Run[] } & Partial<Rerun>,
): Promise<RerunResult> {
  const leftStale = plan.leftStale.map(({ run, why }) => ({ run: { ...run, stale: true }, why }));
  await insertRerun(tx, {
    ...row,
    ...more,
    createdAt: now,
    runIds: idsOf(runs),
    excluded: plan.excluded,
    staleRunIds: leftStale.map(({ run }) => run.id),
    askedRunIds: leftStale.filter(({ why }) => why === "ask").map(({ run }) => run.id),
    heldRunIds: plan.held.filter(({ why }) => why !== "below-held").map(({ run }) => run.id),
  });
  const from = asked.targets[0]!.pipeline;
  const entry = { at: now, actor, action: origin, why: request.why };
  const entries = [...groupedBy(runs, (run) => run.pipeline)].map(([pipeline, own]) =>
    aboutRuns(own, entry, { runs: own.length, ...(pipeline !== from && { downstreamOf: from }) }),
  );
  await recordAudit(tx, entries);
  const pauses = pausesOver(catalog, runs, now);
  const result = { ...plan, groupId: row.id, repeated: false, runs, leftStale, pauses };
  await request.onStarted?.(tx, result);
  return result;
}

/** Plans afresh, and applies that in the same transaction. */
function startAtOnce({ engine }: Services, call: Call): Promise<RerunResult> {
  return Engine.transact(engine, async (batch) => {
    const { tx, snapshot } = batch;
    const decided = await decide(tx, snapshot.catalog, call);
    if ("repeat" in decided) return answerRepeat(tx, snapshot.now, call, decided);
    const along = takenAlong(decided.plan.runs);
    const runs = await applyCascade(batch, decided.plan, causeOf(call, decided));
    await settle(batch);
    return record(tx, snapshot, call, decided, { runs, takenAlong: along });
  });
}

/** Stores the plan, and applies it in steps. Undefined if another large operation came first. */
async function startInSteps(
  services: Services,
  call: Call,
  decided: NewPlan,
  catalog: Catalog,
  after: number,
): Promise<RerunResult | undefined> {
  const { db, clock } = services;
  const { plan } = decided;
  const { fromTask, ...cause } = causeOf(call, decided);
  const runs = await withDrawnIds(db, plan.runs);
  const steps = await rerunSteps(plan, runs, fromTask);
  const operation = { key: call.row.id, cause: { ...cause, fromTask: fromTask?.name } };
  let result: RerunResult | undefined;
  await performOperation(services, after, operation, steps, async (tx) => {
    // The owners hear of it after the last step.
    const more = { runs, takenAlong: takenAlong(plan.runs), ownersTold: true };
    result = await record(tx, { catalog, now: clock.now() }, call, decided, more);
  });
  return result && { ...result, runs: await loadRunsInOrder(db, (await loadRerun(db, call.row.id))!.runIds) };
}

/** What reruns and backfills share. A preview only reads. `subject` says in short what was asked for. */
export async function runCascade(
  services: Services,
  actor: Actor,
  { origin, subject }: { origin: RerunOrigin["origin"]; subject: string },
  request: CascadeRequest,
  resolve: ResolveCascade,
): Promise<RerunResult> {
  const { db, engine } = services;
  const key = request.idempotencyKey;
  // Keys chosen by programs must not meet the ids that Slack's previews carry.
  const groupId = key === undefined ? (request.requestId ?? randomUUID()) : `api:${key}`;
  if (request.dryRun) {
    const catalog = await engine.catalog();
    const asked = await resolve(db, catalog);
    if ("repeats" in asked) return repeatOf(groupId, asked.repeats);
    return { ...(await loadPlan(db, catalog, request, asked)), groupId, repeated: false, pauses: [] };
  }
  const row = { id: groupId, kind: rerunKind(origin, request), subject, requestedBy: actorKey(actor) };
  const call = { actor, origin, request, resolve, row };
  for (;;) {
    const before = await loadOperation(db);
    const catalog = await engine.catalog();
    const decided = await decide(db, catalog, call);
    const operation = await loadOperation(db);
    const isQuiet = before.key === null && operation.serial === before.serial;
    if (sizeOf(decided) <= engine.runsAtOnce && (isQuiet || "plan" in decided))
      return startAtOnce(services, call);
    if (!isQuiet) {
      // What was read may show half of another large operation, or of this very request.
      await finishOperation(services, operation);
      continue;
    }
    if ("repeat" in decided)
      return Engine.transact(engine, ({ tx, snapshot }) => answerRepeat(tx, snapshot.now, call, decided));
    const result = await startInSteps(services, call, decided, catalog, operation.serial);
    if (result) return result;
  }
}
