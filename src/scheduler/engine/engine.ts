import { EventEmitter } from "node:events";
import type { Catalog } from "../../model/catalog.ts";
import { later } from "../../model/clock.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Task } from "../../model/task.ts";
import type { Queue } from "../../platform/queue/queue.ts";
import { isUnavailable, type Sql } from "../../platform/storage/database.ts";
import type { Batch } from "./batch.ts";
import { CatalogCache } from "./catalog.ts";
import { type LocalWorker, offersIn } from "./claims.ts";
import { GroupCommit } from "./group-commit.ts";
import { checkTask } from "../rules/attempts.ts";
import type { Snapshot } from "../rules/snapshot.ts";
import { type Command, commit, type Storage } from "./transitions.ts";
import { loadRevision } from "../tables/catalog.ts";
import { tasksWokenBy } from "../tables/tasks/load.ts";

export const TICK = "tick";
/** The tick looks at least this often, so only what falls due sooner needs to wake it. */
export const TICK_EVERY = 2000;

function fallsDueSoon(snapshot: Snapshot): boolean {
  const soon = later(snapshot.now, TICK_EVERY);
  for (const use of snapshot.limits.values()) if (use.dueAt && use.dueAt < soon) return true;
  for (const { id, timeoutAt } of snapshot.runs.values()) {
    if (timeoutAt && timeoutAt < soon) return true;
    for (const task of snapshot.tasksOf(id).values()) if (task.dueAt && task.dueAt < soon) return true;
  }
  return false;
}

/**
 * The way in for every transition. It emits `stop` for a leased task that must stop, ahead of the heartbeat,
 * and `catalog` when it has loaded a new one.
 * `submit` and `transact` are static so that code outside the scheduler, which has only the instance, cannot call them.
 */
export class Engine extends EventEmitter<{ stop: [Task]; catalog: [Catalog] }> {
  readonly lease: number;
  /** A rerun, backfill or cancel of more runs than this is applied in steps. */
  runsAtOnce = 200;
  /** How many this process has made. */
  commits = 0;
  localWorker: LocalWorker | undefined;
  readonly #storage: Storage;
  readonly #queue: Queue;
  readonly #group = new GroupCommit<Command>((commands) => this.#commit(commands), isUnavailable);

  constructor(storage: Omit<Storage, "cache">, queue: Queue) {
    super();
    this.#storage = { ...storage, cache: new CatalogCache() };
    this.#storage.cache.onLoad = (catalog) => this.emit("catalog", catalog);
    this.#queue = queue;
    this.lease = storage.lease;
  }

  /** Shares a commit with other callers. `apply` runs again if another's failure rolls the batch back. */
  static submit<Result>(engine: Engine, command: Command<Result>): Promise<Result> {
    return engine.#group.add(command, false);
  }

  /** A transaction of its own, for work that is large or may be refused. */
  static transact<Result>(engine: Engine, work: (batch: Batch) => Promise<Result>): Promise<Result> {
    return engine.#group.add({ apply: work }, true);
  }

  /** For reading only: the same catalog and definitions, looked up through other connections. */
  readingFrom(db: Storage["db"]): Engine {
    const reader = new Engine({ ...this.#storage, db }, this.#queue);
    reader.#storage.cache = this.#storage.cache;
    return reader;
  }

  /** Every project's, from `lastCatalog`. */
  get lastPipelines(): Pipeline[] {
    return [...(this.lastCatalog?.pipelines.values() ?? [])];
  }

  /** As this process last read it, for what must not wait for the database. */
  get lastCatalog(): Catalog | undefined {
    return this.#storage.cache.last;
  }

  /** Inside a transaction, pass it. */
  async catalog(sql: Sql = this.#storage.db): Promise<Catalog> {
    const [head] = await loadRevision(sql);
    return this.#storage.cache.at(sql, head!.revision, this.#storage.clock.now());
  }

  async definition(version: string, sql: Sql = this.#storage.db): Promise<Pipeline> {
    return (await this.definitions([version], sql))[0]!;
  }

  definitions(versions: string[], sql: Sql = this.#storage.db): Promise<Pipeline[]> {
    return this.#storage.cache.loadDefinitions(sql, versions);
  }

  /** Has the tasks that wait on this key checked at once. */
  nudge(key: string): Promise<void> {
    return Engine.submit(this, {
      apply: async (batch) => {
        for (const task of await batch.adoptTasks(await tasksWokenBy(batch.tx, key)))
          checkTask(batch.snapshot, task);
      },
    });
  }

  /** Makes a commit, so that the local worker can claim what it has kept. If that fails, the offers go to the queue in time. */
  claimKept(): void {
    Engine.submit(this, { narrow: {}, apply() {} }).catch(() => {});
  }

  idle(): Promise<void> {
    return this.#group.idle();
  }

  async #commit(commands: Command[]): Promise<unknown[]> {
    this.#storage.cache.forgetReplaced();
    const { results, snapshot, wake } = await commit(this.#storage, commands, this.localWorker);
    this.commits++;
    const offers = offersIn(snapshot, snapshot.offered);
    this.#queue.offer((this.localWorker?.keep(offers) ?? offers).map(({ task }) => task));
    for (const task of snapshot.stopped) this.emit("stop", task);
    for (const duty of wake) this.#queue.wake(duty);
    if (fallsDueSoon(snapshot)) this.#queue.wake(TICK);
    return results;
  }
}

export const createEngine = (storage: Omit<Storage, "cache">, queue: Queue): Engine =>
  new Engine(storage, queue);
