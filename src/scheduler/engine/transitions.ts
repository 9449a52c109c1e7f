import type { ChangeReader, RunChange } from "../../model/change.ts";
import type { Clock } from "../../model/clock.ts";
import type { TaskRef } from "../../model/task.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { type Database, type Transaction, withClient } from "../../platform/storage/database.ts";
import { oneAtATime, pipelined } from "../../platform/storage/pipelining.ts";
import { Batch, type KeyedRun } from "./batch.ts";
import type { CatalogCache } from "./catalog.ts";
import { recordChanges } from "../tables/changes.ts";
import { Snapshot } from "../rules/snapshot.ts";
import { settle } from "./settle.ts";
import { loadRevision, touchCatalog } from "../tables/catalog.ts";
import { loadRunsUnordered } from "../tables/runs/load.ts";
import { loadNamedTasks } from "../tables/tasks/load.ts";
import { drawRunIds } from "../tables/runs/write.ts";

/** One caller's part of a batch. What it names is loaded for all of them at once, mostly in the lock's own round trip. */
export interface Command<Result = unknown> {
  tasks?: TaskRef[];
  newRuns?: number;
  keyed?: KeyedRun | undefined;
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

export const ENGINE_LOCK = 7_402_002;
// How long a frozen process may hold the lock, and how long a silent connection is trusted.
const FROZEN_AFTER = 4000;
const SILENT_AFTER = 15_000;

// Every statement here goes by an index, but a plan made while a table was small would go on scanning it once it is
// large. Plain index scans also let Postgres forget dead entries, which bitmap scans do not.
const LOCK = `select set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
  set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true), set_config('jit', 'off', true),
  set_config('plan_cache_mode', 'force_generic_plan', true), set_config('idle_in_transaction_session_timeout', $1, true),
  pg_advisory_xact_lock(${ENGINE_LOCK})`;

/**
 * The connections that have committed. A new one's first commit always writes: a repeated call may find its work done
 * by a commit whose reply was lost, and only a write waits until a synchronous standby has that too.
 */
const proven = new WeakSet<object>();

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

/** Runs the commands as one transaction: lock and load, decide, write in bulk. */
export async function commit(
  { db, clock, cache, readers, vault, lease }: Storage,
  commands: Command[],
): Promise<{ results: unknown[]; snapshot: Snapshot; wake: string[] }> {
  const actions: (() => void)[] = [];
  const committed = await withClient(db.enginePool, async (client) => {
    const sql = db.embedded ? oneAtATime(client) : pipelined(client, SILENT_AFTER);
    const refs = commands.flatMap((command) => command.tasks ?? []);
    const newRuns = commands.reduce((sum, command) => sum + (command.newRuns ?? 0), 0);
    const [, , [head], runs, tasks, ids] = await Promise.all([
      sql.query("begin"),
      sql.query(LOCK, [db.embedded ? 0 : FROZEN_AFTER]),
      loadRevision(sql),
      refs.length > 0 ? loadRunsUnordered(sql, [...new Set(refs.map((ref) => ref.runId))]) : [],
      refs.length > 0 ? loadNamedTasks(sql, refs) : [],
      newRuns > 0 ? drawRunIds(sql, newRuns) : [],
    ]);
    const now = new Date(clock.now());
    const catalog = await cache.at(sql, head!.revision, now);
    const snapshot = new Snapshot(now, head!.now, catalog, cache.definitions);
    const tx: Transaction = { ...sql, client, afterCommit: (action) => void actions.push(action) };
    const batch = new Batch(tx, snapshot, cache, vault, lease);
    batch.spareRunIds = ids;
    await batch.adoptRuns(runs);
    await batch.adoptTasks(tasks);
    await batch.loadKeyed(commands.flatMap((command) => command.keyed ?? []));

    const results: unknown[] = [];
    try {
      for (const command of commands) results.push(await command.apply(batch));
      await settle(batch);
    } catch (error) {
      // Writes that are still on their way must land before the rollback, not after it.
      await batch.sentSoFar();
      throw error;
    }

    const { written, wake } = recordChanges(sql, readers, [...snapshot.taskChanges, ...runChanges(snapshot)]);
    if (written) batch.send(written);
    if (!proven.has(client)) batch.send(touchCatalog(sql));
    await batch.tx.query("commit");
    proven.add(client);
    return { results, snapshot, wake };
  });
  for (const action of actions) action();
  return committed;
}
