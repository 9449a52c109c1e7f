import type { ChangeReader, RunChange } from "../../model/change.ts";
import type { Clock } from "../../model/clock.ts";
import type { TaskRef } from "../../model/task.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { type Database, type Transaction, withClient } from "../../platform/storage/database.ts";
import { oneAtATime, pipelined } from "../../platform/storage/pipelining.ts";
import { Batch, keyedId, type KeyedRun } from "./batch.ts";
import { type Claim, claimLocally, type ClaimOutcome, type LocalWorker } from "./claims.ts";
import { DEPENDENCIES_LOCK, keyLock, limitLock, Locks, LocksNeeded, runLock } from "./locks.ts";
import { loadLimits } from "../tables/limits.ts";
import type { Delivery } from "../../platform/queue/queue.ts";
import type { CatalogCache } from "./catalog.ts";
import { recordChanges } from "../tables/changes.ts";
import { Snapshot } from "../rules/snapshot.ts";
import { settle } from "./settle.ts";
import { loadRevision, touchCatalog } from "../tables/catalog.ts";
import { RememberedRows } from "./remembered.ts";
import { drawRunIds } from "../tables/runs/write.ts";

/** One caller's part of a batch. What it names is loaded for all of them at once, mostly in the lock's own round trip. */
export interface Command<Result = unknown> {
  tasks?: TaskRef[];
  newRuns?: number;
  keyed?: KeyedRun | undefined;
  /**
   * Given if `apply` touches only what it loads through the batch, so that it can commit beside other processes' work.
   * It names what will probably be needed. A wrong guess costs only time.
   */
  narrow?: { limits?: string[]; dependencies?: boolean } | undefined;
  apply(batch: Batch): Result | Promise<Result>;
}

export interface Storage {
  db: Database;
  clock: Clock;
  cache: CatalogCache;
  readers: ChangeReader[];
  vault: Vault;
  /** Milliseconds. */
  lease: number;
}

// How long a frozen process may hold its locks, and how long a silent connection is trusted.
const FROZEN_AFTER = 4000;
const SILENT_AFTER = 15_000;
const NARROW_TRIES = 3;
// A task's timeout and lease count from its transaction's start, so a slow transaction leaves claiming to the queue.
const CLAIM_WITHIN = 250;

// Every statement here goes by an index, but a plan made while a table was small would go on scanning it once it is
// large. Plain index scans also let Postgres forget dead entries, which bitmap scans do not.
const SETTINGS = `select set_config('enable_seqscan', 'off', $2), set_config('enable_bitmapscan', 'off', $2),
  set_config('enable_hashjoin', 'off', $2), set_config('enable_mergejoin', 'off', $2),
  set_config('plan_cache_mode', 'force_generic_plan', $2), set_config('idle_in_transaction_session_timeout', $1, $2)`;

/** What goes with one connection. */
interface Session {
  /**
   * It has committed. A new one's first commit always writes: a repeated call may find its work done by a commit
   * whose reply was lost, and only a write waits until a synchronous standby has that too.
   */
  proven: boolean;
  rows: RememberedRows;
  shareable: Set<string>;
}

const sessions = new WeakMap<object, Session>();

function sessionOf(client: object): Session {
  if (!sessions.has(client))
    sessions.set(client, { proven: false, rows: new RememberedRows(), shareable: new Set() });
  return sessions.get(client)!;
}

function runChanges(snapshot: Snapshot): RunChange[] {
  const at = snapshot.now.getTime();
  const changes: RunChange[] = [];
  for (const [run, before] of snapshot.before) {
    if (before?.state === run.state && before.generation === run.generation) continue;
    const since =
      run.state !== "running"
        ? run.finishedAt && run.startedAt
        : run.generation > 1
          ? run.readyAt
          : (run.slot ?? run.createdAt);
    // A run that was put back as it was has not succeeded or failed anew: its rerun was cancelled.
    const calledOff = before !== null && before.generation > run.generation;
    changes.push({
      kind: "run",
      at,
      runId: run.id,
      pipeline: run.pipeline,
      partition: run.partition,
      generation: run.generation,
      watched: run.watched,
      state: run.state,
      previous: before?.state ?? null,
      origin: run.origin,
      hasSla: snapshot.graph(run).hasSla,
      elapsed: since ? Math.max(0, at - since.getTime()) : undefined,
      ...(calledOff && { state: "cancelled", generation: before.generation, elapsed: undefined }),
    });
  }
  return changes;
}

interface Committed {
  results: unknown[];
  snapshot: Snapshot;
  wake: string[];
}

/** What a transaction loads as it begins. */
interface Needs {
  tasks: TaskRef[];
  runIds: number[];
  limits: string[];
  keyed: KeyedRun[];
  newRuns: number;
}

function needsOf(commands: Command[], wanted: Delivery[]): Needs {
  const tasks = [...commands.flatMap((command) => command.tasks ?? []), ...wanted];
  return {
    tasks,
    runIds: [...new Set(tasks.map((ref) => ref.runId))],
    limits: [...new Set(commands.flatMap((command) => command.narrow?.limits ?? []))],
    keyed: commands.flatMap((command) => command.keyed ?? []),
    newRuns: commands.reduce((sum, command) => sum + (command.newRuns ?? 0), 0),
  };
}

function locksOf(commands: Command[], { runIds, limits, keyed }: Needs): string[] | undefined {
  if (!commands.every((command) => command.narrow)) return undefined;
  return [
    ...runIds.map(runLock),
    ...limits.map(limitLock),
    ...keyed.map(keyedId).map(keyLock),
    ...(commands.some((command) => command.narrow?.dependencies) ? [DEPENDENCIES_LOCK] : []),
  ];
}

/** Locks and loads, in one round trip. */
async function begin(
  { db, clock, cache, vault, lease }: Storage,
  tx: Transaction,
  needs: Needs,
  names: string[] | undefined,
): Promise<Batch> {
  const { proven, rows, shareable } = sessionOf(tx.client);
  const locks = new Locks(tx, names, shareable);
  const [, , , [head], runs, tasks, limits, ids] = await Promise.all([
    tx.query("begin"),
    // The embedded database's one connection has other work too, so there the settings end with the transaction.
    db.embedded ? tx.query(SETTINGS, [0, true]) : !proven && tx.query(SETTINGS, [FROZEN_AFTER, false]),
    locks.begin(),
    loadRevision(tx),
    needs.tasks.length > 0 ? rows.loadRuns(tx, needs.runIds) : [],
    needs.tasks.length > 0 ? rows.loadTasks(tx, needs.tasks) : [],
    needs.limits.length > 0 ? loadLimits(tx, needs.limits) : [],
    needs.newRuns > 0 ? drawRunIds(tx, needs.newRuns) : [],
  ]);
  const now = new Date(clock.now());
  const snapshot = new Snapshot(now, head!.now, await cache.at(tx, head!.revision, now), cache.definitions);
  const batch = new Batch(tx, locks, snapshot, cache, vault, lease);
  batch.spareRunIds = ids;
  batch.adoptLimits(needs.limits, limits);
  await batch.adoptRuns(runs);
  await batch.adoptTasks(tasks);
  await batch.loadKeyed(needs.keyed);
  return batch;
}

/** One try: lock and load, decide, write in bulk. */
async function transaction(
  storage: Storage,
  commands: Command[],
  needs: Needs,
  names: string[] | undefined,
  claim: (snapshot: Snapshot, outcome: Promise<ClaimOutcome>) => Claim[],
): Promise<Committed> {
  const { db, readers } = storage;
  const actions: (() => void)[] = [];
  const outcome: ClaimOutcome = { claimed: new Set(), askedAt: performance.now() };
  let conclude: (outcome: ClaimOutcome) => void;
  const concluded = new Promise<ClaimOutcome>((resolve) => (conclude = resolve));
  const committed = await withClient(db.enginePool, async (client) => {
    const sql = db.embedded ? oneAtATime(client) : pipelined(client, SILENT_AFTER);
    const tx: Transaction = { ...sql, client, afterCommit: (action) => void actions.push(action) };
    const batch = await begin(storage, tx, needs, names);
    const { snapshot } = batch;
    const results: unknown[] = [];
    let claimed: Claim[] = [];
    try {
      for (const command of commands) results.push(await command.apply(batch));
      await settle(batch);
      if (performance.now() - outcome.askedAt < CLAIM_WITHIN) claimed = claim(snapshot, concluded);
      await settle(batch);
      batch.flush();
    } catch (error) {
      // Writes that are still on their way must land before the rollback, not after it.
      await batch.sentSoFar();
      throw error;
    }

    const { written, wake } = recordChanges(sql, readers, [...snapshot.taskChanges, ...runChanges(snapshot)]);
    if (written) batch.send(written);
    const session = sessionOf(client);
    if (!session.proven) batch.send(touchCatalog(sql));
    batch.send(batch.sharedLimits.write(sql, snapshot));
    await batch.tx.query("commit");
    session.proven = true;
    batch.sharedLimits.learn(snapshot);
    const { transactionId } = batch.locks;
    if (transactionId !== undefined) session.rows.remember(snapshot, batch.written, transactionId);
    outcome.claimed = new Set(claimed);
    return { results, snapshot, wake };
  }).finally(() => conclude(outcome));
  for (const action of actions) action();
  return committed;
}

/** Runs the commands as one transaction. It begins again, with more locks, if another process has one that it needs. */
export async function commit(
  storage: Storage,
  commands: Command[],
  worker?: LocalWorker,
): Promise<Committed> {
  const wanted = worker?.wanted() ?? [];
  const needs = needsOf(commands, wanted);
  let names = storage.db.embedded ? undefined : locksOf(commands, needs);
  for (let tries = 1; ; tries++) {
    try {
      return await transaction(storage, commands, needs, names, (snapshot, outcome) =>
        worker ? claimLocally(snapshot, worker, wanted, outcome) : [],
      );
    } catch (error) {
      if (!(error instanceof LocksNeeded)) throw error;
      names = tries < NARROW_TRIES ? error.names : undefined;
    }
  }
}
