// What lets transitions commit side by side. A wide one takes the engine's lock for itself. A narrow one shares it,
// and locks by name each thing that it reads in order to change.
import type { Sql } from "../../platform/storage/database.ts";

export const ENGINE_LOCK = 7_402_002;

/** Covers the run's tasks too. */
export const runLock = (id: number): string => `run:${id}`;
/** Covers the limit's counts, and who is parked on it. */
export const limitLock = (key: string): string => `limit:${key}`;
/** Covers whether a run has this idempotency key. */
export const keyLock = (keyedId: string): string => `key:${keyedId}`;
/** Held to judge a run by its parents, or to wake a run's children: of two parents that end at once, one sees both. */
export const DEPENDENCIES_LOCK = "dependencies";

// Postgres keeps all locks in one table, which by default has room for a few thousand.
const MOST_LOCKS = 256;

const WIDE = `select pg_advisory_xact_lock(${ENGINE_LOCK})`;
const NARROW = `select pg_advisory_xact_lock_shared(${ENGINE_LOCK})`;
const NAMED = `select count(pg_advisory_xact_lock(hashtextextended(name, ${ENGINE_LOCK}))) from unnest($1::text[]) as name`;
const TRY = `select bool_and(pg_try_advisory_xact_lock(hashtextextended(name, ${ENGINE_LOCK}))) as taken
  from unnest($1::text[]) as name`;

/** The transaction must begin again with these locks, or with none named, as a wide one. */
export class LocksNeeded extends Error {
  readonly names: string[] | undefined;

  constructor(names?: string[]) {
    super("The transition needs more locks.");
    this.names = names;
  }
}

/** One transaction's locks. It waits only for those that it begins with, and in one order, so there is no deadlock. */
export class Locks {
  readonly #sql: Sql;
  /** Undefined if it is wide. */
  readonly #names: Set<string> | undefined;

  constructor(sql: Sql, names: string[] | undefined) {
    const distinct = names && new Set(names);
    this.#sql = sql;
    this.#names = distinct && distinct.size <= MOST_LOCKS ? distinct : undefined;
  }

  begin(): Promise<unknown> {
    if (!this.#names) return this.#sql.query(WIDE, []);
    return Promise.all([this.#sql.query(NARROW, []), this.#sql.query(NAMED, [[...this.#names].sort()])]);
  }

  lacks(name: string): boolean {
    return this.#names !== undefined && !this.#names.has(name);
  }

  /** Takes more without waiting. What is sent after this may be trusted only once it has resolved. */
  async add(names: string[]): Promise<void> {
    const held = this.#names;
    const missing = names.filter((name) => this.lacks(name));
    if (!held || missing.length === 0) return;
    for (const name of missing) held.add(name);
    if (held.size > MOST_LOCKS) throw new LocksNeeded();
    const [row] = await this.#sql.query<{ taken: boolean }>(TRY, [missing]);
    if (!row!.taken) throw new LocksNeeded([...held]);
  }

  /** For work that does not name all that it touches. */
  requireWide(): void {
    if (this.#names) throw new LocksNeeded();
  }
}
