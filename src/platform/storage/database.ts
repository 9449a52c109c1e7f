import { setTimeout as sleep } from "node:timers/promises";
import knexFactory, { type Knex } from "knex";
import pg from "pg";
import { messageOf, Refusal } from "../../model/errors.ts";
import { camelRows, columnTypes } from "./rows.ts";

export interface Sql {
  /**
   * Runs a statement with `$1`-style values. Column names come back in camelCase, `bigint` as a number, `date` as text.
   * Statements are prepared by their text, so never build one from data. Pass `stringifyJson(value)` for json.
   */
  query<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]>;
  /** The same, planned afresh each time, for where one plan cannot suit all values. */
  search<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]>;
  /** For optional filters: a statement without values, narrowed by knex's builder. Postgres plans the two as one. */
  filter<Row>(text: string, narrow: Filter<Row>): Promise<Row[]>;
}

export interface Transaction extends Sql {
  /** For wake-ups and the like: the embedded database has one connection, so nothing else may use it before then. */
  afterCommit(action: () => void): void;
  /** The connection itself, for COPY. */
  client: pg.PoolClient;
}

/** Transitions, heartbeats and health checks have a connection each, so that busy readers cannot keep them waiting. */
export interface Pools {
  pool: pg.Pool;
  enginePool: pg.Pool;
  leasePool: pg.Pool;
  watchPool: pg.Pool;
}

export interface Database extends Sql, Pools {
  transaction<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result>;
  /** PGlite: one connection that must never be dropped, so nothing on it times out. */
  embedded: boolean;
  knex: Knex;
  close(): Promise<void>;
}

const AS_ARRAYS = { rowMode: "array", types: columnTypes } as const;
const statements = new Map<string, pg.QueryArrayConfig>();

/** pg copies a query's own properties slowly, but not those that it inherits. */
function prepared(text: string): pg.QueryArrayConfig {
  if (!statements.has(text)) statements.set(text, { ...AS_ARRAYS, text, name: `s${statements.size}` });
  return Object.create(statements.get(text)!) as pg.QueryArrayConfig;
}

/** It only writes SQL, and never connects. */
let builder: Knex | undefined;

type SnakeCase<Name> = Name extends `${infer First}${infer Rest}`
  ? `${First extends Lowercase<First> ? First : `_${Lowercase<First>}`}${SnakeCase<Rest>}`
  : Name;

/** Narrows, orders and limits the rows of a statement, which it knows as the table `found`. */
export type Filter<Row> = (
  found: Knex.QueryBuilder<{ [Field in keyof Row as SnakeCase<Field> & string]: Row[Field] }>,
) => unknown;

/** Gives any way of sending statements its `filter`. */
export function withFilter(sql: Omit<Sql, "filter">): Sql {
  return {
    ...sql,
    filter(text, narrow) {
      const found = (builder ??= knexFactory({ client: "pg" }))("found");
      narrow(found);
      const { sql: narrowed, bindings } = found.toSQL().toNative();
      return sql.search(`with found as not materialized (${text}) ${narrowed}`, [...bindings]);
    },
  };
}

/** The SQLSTATEs, or their classes, that say "not now" and nothing about the statement. */
const NOT_NOW = [
  "08", // The connection failed
  "25006", // Read-only
  "25P03", // Idle in a transaction for too long
  "25P04", // transaction_timeout
  "40", // A deadlock, or a conflict with another transaction
  "42501", // A right has been taken away
  "53", // Out of disk, memory or connections
  "55P03", // lock_timeout
  "57", // statement_timeout, a cancel or a shutdown
  "58", // An I/O error
];

/** Postgres gave no answer, or cannot do it now: as opposed to refusing the statement itself. */
function isOutage(error: unknown): boolean {
  if (!(error instanceof pg.DatabaseError)) return !(error instanceof TypeError);
  // A table has changed under a prepared statement, which a new connection prepares afresh.
  return error.routine === "RevalidateCachedQuery" || NOT_NOW.some((start) => error.code?.startsWith(start));
}

/** Postgres refused the values themselves: a data exception, a constraint, a limit, or a trigger's own check. */
export function refusesValues(error: unknown): boolean {
  return error instanceof pg.DatabaseError && /^(22|23|54|P0)/.test(error.code ?? "");
}

export function unavailable(error: unknown): Refusal {
  if (isUnavailable(error)) return error as Refusal;
  const answered = error instanceof pg.DatabaseError && !/^(08|57P)/.test(error.code ?? "");
  const message = `Signalbox cannot ${answered ? "use" : "reach"} its database (${messageOf(error)}). Try again shortly.`;
  // Not enumerable, like any cause: a connection's error may carry its client, which must stay out of the log.
  return Object.defineProperty(new Refusal("unavailable", message), "cause", { value: error });
}

export function isUnavailable(error: unknown): boolean {
  return error instanceof Refusal && error.code === "unavailable";
}

/** Tries until the database is back, so that an outage alone loses no attempt. The call must be safe to repeat. */
export async function untilAvailable<Result>(
  call: () => Promise<Result>,
  giveUp: AbortSignal,
): Promise<Result> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!isUnavailable(error) || giveUp.aborted) throw error;
      await sleep(300);
    }
  }
}

/** `timeout` is how long a silent connection is trusted, in milliseconds. */
export function sqlOn(client: pg.ClientBase, timeout: number): Sql {
  async function send<Row>(statement: pg.QueryArrayConfig, values?: unknown[]): Promise<Row[]> {
    try {
      return camelRows<Row>(await client.query(Object.assign(statement, { query_timeout: timeout }), values));
    } catch (error) {
      throw isOutage(error) ? unavailable(error) : error;
    }
  }
  return withFilter({
    query: (text, values) => send(values ? prepared(text) : { ...AS_ARRAYS, text }, values),
    search: (text, values) => send({ ...AS_ARRAYS, text }, values),
  });
}

/** Sessions that began during a read-only spell. They may stay read-only after it, so each is used once. */
export const readOnlySessions = new WeakSet<pg.ClientBase>();

/** Pools whose one connection could not be made again. */
export const irreplaceable = new WeakSet<pg.Pool>();

/** Lends out a connection, and throws it away if it broke meanwhile. */
export async function withClient<Result>(
  pool: pg.Pool,
  work: (client: pg.PoolClient) => Promise<Result>,
): Promise<Result> {
  const client = await pool.connect().catch((error: unknown) => Promise.reject(unavailable(error)));
  let broken = false;
  try {
    return await work(client);
  } catch (error) {
    broken = isUnavailable(error) && !irreplaceable.has(pool);
    if (!broken)
      await sqlOn(client, 5000)
        .query("rollback")
        .catch(() => (broken = true));
    throw error;
  } finally {
    client.release(broken || readOnlySessions.has(client));
  }
}

function sqlFrom(pool: pg.Pool, timeout: number): Sql {
  // Not `pool.query`: it drops the connection at any error, which the embedded database's one session cannot take.
  return withFilter({
    query: (text, values) => withClient(pool, (client) => sqlOn(client, timeout).query(text, values)),
    search: (text, values) => withClient(pool, (client) => sqlOn(client, timeout).search(text, values)),
  });
}

/** For short checks that must get through while every other connection is stuck. */
export function watchSql(db: Database): Sql {
  return sqlFrom(db.watchPool, db.embedded ? 0 : 3000);
}

export function createDatabase(pools: Pools, close: () => Promise<void>): Database {
  const { pool } = pools;
  const embedded = pool === pools.enginePool;
  const timeout = embedded ? 0 : 30_000;
  return {
    ...sqlFrom(pool, timeout),
    embedded,
    ...pools,
    knex: knexFactory({ client: "pg", connectionPool: pool }),
    close,
    async transaction(work) {
      const actions: (() => void)[] = [];
      const result = await withClient(pool, async (client) => {
        const tx: Transaction = {
          ...sqlOn(client, timeout),
          client,
          afterCommit: (action) => void actions.push(action),
        };
        // A frozen process must not keep the rows it has claimed.
        await tx.query(embedded ? "begin" : "begin; set local idle_in_transaction_session_timeout = '20s'");
        const value = await work(tx);
        await tx.query("commit");
        return value;
      });
      for (const action of actions) action();
      return result;
    },
  };
}
