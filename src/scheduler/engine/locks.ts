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

/** The name of the engine's own lock, which sorts first. */
const ENGINE = "";
const KEY = `case when name = '${ENGINE}' then ${ENGINE_LOCK} else hashtextextended(name, ${ENGINE_LOCK}) end`;
const WIDE = `select pg_advisory_xact_lock(${ENGINE_LOCK})`;
const NARROW = `select pg_current_xact_id()::xid::text::bigint as id,
    count(case when name = any($2) then pg_advisory_xact_lock_shared(${KEY}) else pg_advisory_xact_lock(${KEY}) end)
  from unnest($1::text[]) as name`;
const TRY = `select bool_and(case when name = any($2) then pg_try_advisory_xact_lock_shared(${KEY})
    else pg_try_advisory_xact_lock(${KEY}) end) as taken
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
  /** The names that this process takes as shared locks. */
  readonly shareable: Set<string>;
  /** Known to a narrow transaction once it has begun. */
  transactionId: number | undefined;
  readonly #sql: Sql;
  /** Undefined if it is wide. */
  readonly #names: Set<string> | undefined;
  readonly #shared: string[] = [];

  constructor(sql: Sql, names: string[] | undefined, shareable: Set<string>) {
    const distinct = names && new Set(names);
    this.shareable = shareable;
    this.#sql = sql;
    this.#names = distinct && distinct.size <= MOST_LOCKS ? distinct : undefined;
  }

  async begin(): Promise<void> {
    if (!this.#names) {
      await this.#sql.query(WIDE, []);
      return;
    }
    const names = [...this.#names].sort();
    const [row] = await this.#sql.query<{ id: number }>(NARROW, [
      [ENGINE, ...names],
      [ENGINE, ...this.#share(names)],
    ]);
    this.transactionId = row!.id;
  }

  #share(names: string[]): string[] {
    const shared = names.filter((name) => this.shareable.has(name));
    this.#shared.push(...shared);
    return shared;
  }

  shares(name: string): boolean {
    return this.#shared.includes(name);
  }

  /** Gives what to throw, so as to begin again and have these locks alone. */
  stopSharing(names: string[]): LocksNeeded {
    for (const name of names) this.shareable.delete(name);
    return new LocksNeeded([...this.#names!]);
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
    const [row] = await this.#sql.query<{ taken: boolean }>(TRY, [missing, this.#share(missing)]);
    if (!row!.taken) throw new LocksNeeded([...held]);
  }

  /** For work that does not name all that it touches. */
  requireWide(): void {
    if (this.#names) throw new LocksNeeded();
  }
}
