import type { Run } from "../../model/run.ts";
import type { Task, TaskRef } from "../../model/task.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { type Sql, type Transaction, withFilter } from "../../platform/storage/database.ts";
import type { CatalogCache } from "./catalog.ts";
import { TASK_COLUMNS } from "./queries.ts";
import type { LimitUse, Snapshot } from "../rules/snapshot.ts";
import { writeSnapshot } from "./write.ts";

export const LOAD_RUNS = "select * from runs where id = any($1)";
export const LOAD_TASKS = `select ${TASK_COLUMNS} from unnest($1::bigint[], $2::text[]) as ref(run_id, name)
  join tasks using (run_id, name)`;
export const DRAW_RUN_IDS = "select nextval('run_ids') as id from generate_series(1, $1)";

export function refValues(refs: TaskRef[]): [number[], string[]] {
  return [refs.map((ref) => ref.runId), refs.map((ref) => ref.name)];
}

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
 */
export class Batch {
  readonly snapshot: Snapshot;
  /** Sees everything that the rules have changed so far. */
  readonly tx: Transaction;
  readonly vault: Vault;
  readonly #sql: Sql;
  readonly #cache: CatalogCache;
  readonly #lease: number;
  readonly #gathered = new Map<Writer<never>, unknown[]>();
  #sent: Promise<unknown>[] = [];
  spareRunIds: number[] = [];
  /** By `keyedId`; null for a key that is known to have no run. */
  readonly keyed = new Map<string, Run | null>();

  constructor(connection: Transaction, snapshot: Snapshot, cache: CatalogCache, vault: Vault, lease: number) {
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

  /** A statement whose reply nobody needs. */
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

  flush(): void {
    for (const reply of writeSnapshot(this.#sql, this.snapshot, this.#lease)) this.send(reply);
    for (const [writer, items] of this.#gathered) this.send(writer(this.#sql, items as never[]));
    this.#gathered.clear();
  }

  /** Loads rows by key, for which unwritten changes cannot matter. */
  #fetch<Row>(text: string, values: unknown[]): Promise<Row[]> {
    return this.#afterWrites(this.#sql.query<Row>(text, values));
  }

  /** Takes rows into the snapshot, and gives back its own copies. */
  async adoptRuns(rows: Run[]): Promise<Run[]> {
    const { runs } = this.snapshot;
    await this.#cache.loadDefinitions(
      this.#sql,
      rows.map((row) => row.version),
    );
    return rows.map((row) => runs.get(row.id) ?? runs.set(row.id, row).get(row.id)!);
  }

  async adoptTasks(rows: Task[]): Promise<Task[]> {
    await this.loadRuns(rows.map((row) => row.runId));
    return rows.map((row) => {
      const tasks = this.snapshot.tasksOf(row.runId);
      return tasks.get(row.name) ?? tasks.set(row.name, row).get(row.name)!;
    });
  }

  async queryRuns(text: string, values: unknown[]): Promise<Run[]> {
    return this.adoptRuns(await this.tx.query<Run>(text, values));
  }

  async queryTasks(clauses: string, values: unknown[]): Promise<Task[]> {
    return this.adoptTasks(await this.tx.query<Task>(`select ${TASK_COLUMNS} from ${clauses}`, values));
  }

  async loadRuns(ids: number[]): Promise<Run[]> {
    const { runs } = this.snapshot;
    const missing = ids.filter((id) => !runs.has(id));
    if (missing.length > 0) await this.adoptRuns(await this.#fetch<Run>(LOAD_RUNS, [[...new Set(missing)]]));
    return ids.flatMap((id) => runs.get(id) ?? []);
  }

  async loadTasks(refs: TaskRef[]): Promise<void> {
    const missing = refs.filter((ref) => !this.snapshot.task(ref));
    if (missing.length > 0) await this.adoptTasks(await this.#fetch<Task>(LOAD_TASKS, refValues(missing)));
  }

  async loadAllTasks(runs: Run[]): Promise<void> {
    if (runs.length === 0) return;
    const text = `select ${TASK_COLUMNS} from tasks where run_id = any($1)`;
    await this.adoptTasks(await this.#fetch<Task>(text, [runs.map((run) => run.id)]));
  }

  async loadKeyed(refs: KeyedRun[]): Promise<void> {
    const missing = refs.filter((ref) => !this.keyed.has(keyedId(ref)));
    if (missing.length === 0) return;
    const runs = await this.queryRuns(
      `select runs.* from unnest($1::text[], $2::text[]) as ref(pipeline, idempotency_key)
       join runs using (pipeline, idempotency_key)`,
      [missing.map((ref) => ref.pipeline), missing.map((ref) => ref.key)],
    );
    for (const ref of missing) this.keyed.set(keyedId(ref), null);
    for (const run of runs)
      this.keyed.set(keyedId({ pipeline: run.pipeline, key: run.idempotencyKey! }), run);
  }

  async loadLimits(keys: Iterable<string>): Promise<void> {
    const { limits } = this.snapshot;
    const missing = [...new Set(keys)].filter((key) => !limits.has(key));
    if (missing.length === 0) return;
    for (const use of await this.#fetch<LimitUse>("select * from limits where key = any($1)", [missing])) {
      limits.set(use.key, use);
    }
    for (const key of missing) {
      if (!limits.has(key)) limits.set(key, { key, used: 0, parked: 0, cooling: [], dueAt: null });
    }
  }

  async newRunIds(count: number): Promise<number[]> {
    const lacking = count - this.spareRunIds.length;
    if (lacking > 0) {
      const rows = await this.#fetch<{ id: number }>(DRAW_RUN_IDS, [lacking]);
      this.spareRunIds = this.spareRunIds.concat(rows.map((row) => row.id));
    }
    return this.spareRunIds.splice(0, count);
  }

  /** Call after changing pipelines, partitions, timetables, pools or pauses. */
  async reloadCatalog(): Promise<void> {
    const [row] = await this.tx.query<{ revision: number }>(
      "update catalog set revision = nextval('catalog_revisions') returning revision",
    );
    this.snapshot.catalog = await this.#cache.at(this.tx, row!.revision, this.snapshot.now);
  }
}
