import { type Run, idsOf } from "../../model/run.ts";
import type { Task, TaskRef } from "../../model/task.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { type Sql, type Transaction, withFilter } from "../../platform/storage/database.ts";
import type { CatalogCache } from "./catalog.ts";
import type { LimitUse, Snapshot } from "../rules/snapshot.ts";
import { writeRuns, drawRunIds } from "../tables/runs/write.ts";
import { writeTasks, writeFailedAttempts } from "../tables/tasks/write.ts";
import { later } from "../../model/clock.ts";
import { writeLimits, loadLimits } from "../tables/limits.ts";
import { loadRunsUnordered, loadKeyedRuns } from "../tables/runs/load.ts";
import { loadNamedTasks, loadTasksOfRuns } from "../tables/tasks/load.ts";
import { nextRevision } from "../tables/catalog.ts";
import { keyLock, limitLock, type Locks, runLock } from "./locks.ts";
import { SharedLimits } from "./shared-limits.ts";

/** Names a run by its idempotency key. */
export interface KeyedRun {
  pipeline: string;
  key: string;
}

export function keyedId({ pipeline, key }: KeyedRun): string {
  return `${pipeline}/${key}`;
}

type Writer<Item> = (sql: Sql, items: Item[]) => Promise<unknown>;

/**
 * One locked transaction: the snapshot, and the loading and writing around it. A row is loaded once, and from then on
 * the snapshot's copy is the truth. Writes are sent without waiting; the next read, or the commit, waits for them.
 * `load…` and `find…` lock what they read. To `adopt` a row that was read without its lock makes the transaction wide.
 */
export class Batch {
  readonly snapshot: Snapshot;
  /** Sees everything that the rules have changed so far. */
  readonly tx: Transaction;
  readonly vault: Vault;
  readonly locks: Locks;
  readonly sharedLimits: SharedLimits;
  readonly written = { runs: new Set<Run>(), tasks: new Set<Task>() };
  readonly #sql: Sql;
  readonly #cache: CatalogCache;
  readonly #lease: number;
  readonly #gathered = new Map<Writer<never>, unknown[]>();
  #sent: Promise<unknown>[] = [];
  spareRunIds: number[] = [];
  /** By `keyedId`; null for a key that is known to have no run. */
  readonly keyed = new Map<string, Run | null>();

  constructor(
    connection: Transaction,
    locks: Locks,
    snapshot: Snapshot,
    cache: CatalogCache,
    vault: Vault,
    lease: number,
  ) {
    this.locks = locks;
    this.sharedLimits = new SharedLimits(locks);
    this.snapshot = snapshot;
    this.vault = vault;
    this.#sql = connection;
    this.#cache = cache;
    this.#lease = lease;
    this.tx = {
      ...connection,
      ...withFilter({
        query: (text, values) => (this.flush(), this.#afterWrites(connection.query(text, values))),
        search: (text, values) => (this.flush(), this.#afterWrites(connection.search(text, values))),
      }),
    };
  }

  /** The first failure is the true one: every later statement only says that the transaction is aborted. */
  async #afterWrites<Result>(reply: Promise<Result>): Promise<Result> {
    if (this.#sent.length === 0) return reply;
    const sent = this.#sent;
    this.#sent = [];
    return (await Promise.all([...sent, reply])).at(-1) as Result;
  }

  /** For a write that is not awaited. If it fails, the next read or the commit does. */
  send(reply: Promise<unknown>): void {
    reply.catch(() => {});
    this.#sent.push(reply);
  }

  async sentSoFar(): Promise<void> {
    await Promise.allSettled(this.#sent);
  }

  /** Collects items for one bulk write, such as the audit rows of many triggers. */
  gather<Item>(writer: Writer<Item>, item: Item): void {
    if (!this.#gathered.get(writer)?.push(item)) this.#gathered.set(writer, [item]);
  }

  /** Sends what the rules have changed since the last call: one statement a table, however many rows. */
  flush(): void {
    const { runs, tasks, limits, outputs, failedAttempts } = this.snapshot.unwritten;
    const ownLimits = this.sharedLimits.leaveOut(limits);
    for (const run of runs) this.written.runs.add(run);
    for (const task of tasks) this.written.tasks.add(task);
    if (runs.size > 0) this.send(writeRuns(this.#sql, runs));
    if (tasks.size > 0)
      this.send(writeTasks(this.#sql, tasks, outputs, later(this.snapshot.realNow, this.#lease)));
    if (ownLimits.length > 0) this.send(writeLimits(this.#sql, ownLimits));
    if (failedAttempts.length > 0) this.send(writeFailedAttempts(this.#sql, failedAttempts.splice(0)));
    for (const written of [runs, tasks, limits, outputs]) written.clear();
    for (const [writer, items] of this.#gathered) this.send(writer(this.#sql, items as never[]));
    this.#gathered.clear();
  }

  /** The locks that these runs still need. A run that this transaction has made needs none. */
  #locksFor(runIds: number[]): string[] {
    const unloaded = runIds.filter((id) => !this.snapshot.runs.has(id));
    return unloaded.map(runLock).filter((name) => this.locks.lacks(name));
  }

  /** The read is sent straight behind the locks, in the same round trip. */
  async #readLocked<Rows>(names: string[], read: () => Promise<Rows>): Promise<Rows> {
    return (await Promise.all([this.locks.add(names), this.#afterWrites(read())]))[1];
  }

  /** Searches until it finds only rows of locked runs, since any other may have changed by the time it is locked. */
  async #search<Row>(search: (sql: Sql) => Promise<Row[]>, runIdOf: (row: Row) => number): Promise<Row[]> {
    for (let names: string[] = []; ;) {
      this.flush();
      const rows = await this.#readLocked(names, () => search(this.#sql));
      names = this.#locksFor(rows.map(runIdOf));
      if (names.length === 0) return rows;
    }
  }

  async findRuns(search: (sql: Sql) => Promise<Run[]>): Promise<Run[]> {
    return this.adoptRuns(await this.#search(search, (run) => run.id));
  }

  async findTasks(search: (sql: Sql) => Promise<Task[]>): Promise<Task[]> {
    return this.adoptTasks(await this.#search(search, (task) => task.runId));
  }

  /** Takes rows into the snapshot, and gives back its own copies. */
  async adoptRuns(rows: Run[]): Promise<Run[]> {
    const { runs } = this.snapshot;
    if (this.#locksFor(idsOf(rows)).length > 0) this.locks.requireWide();
    await this.#cache.loadDefinitions(
      this.#sql,
      rows.map((row) => row.version),
    );
    return rows.map((row) => runs.get(row.id) ?? runs.set(row.id, row).get(row.id)!);
  }

  async adoptTasks(rows: Task[]): Promise<Task[]> {
    const runIds = rows.map((row) => row.runId);
    if (this.#locksFor(runIds).length > 0) this.locks.requireWide();
    await this.loadRuns(runIds);
    return rows.map((row) => {
      const tasks = this.snapshot.tasksOf(row.runId);
      return tasks.get(row.name) ?? tasks.set(row.name, row).get(row.name)!;
    });
  }

  // These load rows by key, for which unwritten changes cannot matter, so they do not flush.
  async loadRuns(ids: number[]): Promise<Run[]> {
    const { runs } = this.snapshot;
    const missing = [...new Set(ids.filter((id) => !runs.has(id)))];
    if (missing.length > 0)
      await this.adoptRuns(
        await this.#readLocked(missing.map(runLock), () => loadRunsUnordered(this.#sql, missing)),
      );
    return ids.flatMap((id) => runs.get(id) ?? []);
  }

  async loadTasks(refs: TaskRef[]): Promise<void> {
    const missing = refs.filter((ref) => !this.snapshot.task(ref));
    if (missing.length > 0)
      await this.adoptTasks(await this.#afterWrites(loadNamedTasks(this.#sql, missing)));
  }

  async loadAllTasks(runs: Run[]): Promise<void> {
    if (runs.length === 0) return;
    await this.adoptTasks(await this.#afterWrites(loadTasksOfRuns(this.#sql, idsOf(runs))));
  }

  async loadKeyed(refs: KeyedRun[]): Promise<void> {
    const missing = refs.filter((ref) => !this.keyed.has(keyedId(ref)));
    if (missing.length === 0) return;
    await this.locks.add(missing.map(keyedId).map(keyLock));
    const runs = await this.findRuns((sql) => loadKeyedRuns(sql, missing));
    for (const ref of missing) this.keyed.set(keyedId(ref), null);
    for (const run of runs)
      this.keyed.set(keyedId({ pipeline: run.pipeline, key: run.idempotencyKey! }), run);
  }

  async loadLimits(keys: Iterable<string>): Promise<void> {
    const { limits } = this.snapshot;
    const missing = [...new Set(keys)].filter((key) => !limits.has(key));
    if (missing.length === 0) return;
    this.adoptLimits(
      missing,
      await this.#readLocked(missing.map(limitLock), () => loadLimits(this.#sql, missing)),
    );
  }

  /** A key with no row is unused. */
  adoptLimits(keys: string[], rows: LimitUse[]): void {
    const { limits } = this.snapshot;
    for (const use of rows) limits.set(use.key, use);
    for (const key of keys) {
      if (!limits.has(key)) limits.set(key, { key, used: 0, parked: 0, cooling: [], dueAt: null });
      this.sharedLimits.adopt(limits.get(key)!);
    }
  }

  async newRunIds(count: number): Promise<number[]> {
    const lacking = count - this.spareRunIds.length;
    if (lacking > 0)
      this.spareRunIds = this.spareRunIds.concat(await this.#afterWrites(drawRunIds(this.#sql, lacking)));
    return this.spareRunIds.splice(0, count);
  }

  /** Call after changing pipelines, partitions, timetables, pools or pauses. */
  async reloadCatalog(): Promise<void> {
    const [row] = await nextRevision(this.tx);
    this.snapshot.catalog = await this.#cache.at(this.tx, row!.revision, this.snapshot.now);
  }
}
