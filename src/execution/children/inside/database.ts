import { EventEmitter } from "node:events";
import pg from "pg";
import type { Logger } from "pino";
import { createDatabase, type Database } from "../../../platform/storage/database.ts";
import { connectPostgres } from "../../../platform/storage/postgres.ts";
import { sendable } from "../messages.ts";
import { ask, type Attempt, currentAttempt, tell } from "./link.ts";

type Query = pg.QueryConfig & { rowMode?: "array" };
type Callback = (error: unknown, result?: unknown) => void;

/** What a pool needs of a client, with each statement carried out on the worker's connection. */
class BorrowedClient extends EventEmitter {
  _queryable = true;

  connect(done: () => void): void {
    done();
  }

  query(given: string | Query, ...rest: unknown[]): Promise<unknown> | undefined {
    const result = this.#send(typeof given === "string" ? { text: given } : given, rest.find(Array.isArray));
    const callback = rest.find((item) => typeof item === "function") as Callback | undefined;
    if (!callback) return result;
    result.then((value) => callback(null, value), callback);
    return undefined;
  }

  async #send({ text, values, rowMode, types = pg.types }: Query, bound = values): Promise<unknown> {
    if (!this._queryable) throw new Error("The connection was closed");
    const results = await ask<pg.QueryArrayResult[]>(undefined, "query", [text, bound]).catch(
      (error: Error) => {
        throw "severity" in error
          ? Object.assign(new pg.DatabaseError(error.message, 0, "error"), error)
          : error;
      },
    );
    const read = results.map(({ rows, fields, ...result }) => {
      const parsers = fields.map(
        (field) => types.getTypeParser(field.dataTypeID) as (text: unknown) => unknown,
      );
      const lists = rows.map((row) =>
        row.map((cell, index) => (cell === null ? null : parsers[index]!(cell))),
      );
      const named = (row: unknown[]): object =>
        Object.fromEntries(fields.map(({ name }, at) => [name, row[at]]));
      return { ...result, fields, rows: rowMode === "array" ? lists : lists.map(named) };
    });
    return read.length === 1 ? read[0] : read;
  }

  giveBack(): void {
    void ask(undefined, "giveBack", []);
  }

  async end(done?: () => void): Promise<void> {
    if (this._queryable) this.giveBack();
    this._queryable = false;
    done?.();
  }
}

function borrowDatabase(): Database {
  const pool = new pg.Pool({ Client: BorrowedClient as never, max: 1, idleTimeoutMillis: 0 });
  pool.on("release", (_error, client) => (client as unknown as BorrowedClient).giveBack());
  return createDatabase({ pool, enginePool: pool, leasePool: pool, watchPool: pool }, async () => {});
}

function ownDatabase(name: string): Database {
  // A name in the address would win, and the worker ends this process's sessions by theirs.
  const url = process.env.DATABASE_URL!.replace(/(?<=[?&])application_name=[^&]*&?/, "");
  const db = connectPostgres(url, { warn() {}, debug() {} } as unknown as Logger);
  // Only its own pipeline competes for these connections, and a task's timeout bounds the wait.
  const options = {
    application_name: name,
    connectionTimeoutMillis: 0,
    idleTimeoutMillis: 2000,
    allowExitOnIdle: true,
  };
  Object.assign(db.pool.options, options);
  db.pool.once("connect", () => tell({ kind: "connected" }));
  return db;
}

/**
 * The driver reads replies outside any attempt. If that throws, as for a cell too long for a string, its statement
 * would never end, and nobody would be to blame.
 */
function blameForReading({ connection: { stream } }: pg.Client, holder: () => Attempt | undefined): void {
  const emit = stream.emit.bind(stream);
  stream.emit = (event: string, ...rest: unknown[]) => {
    try {
      return emit(event, ...rest);
    } catch (error) {
      tell({ kind: "stray", id: holder()?.id, error: sendable(error) });
      stream.destroy();
      return true;
    }
  };
}

/** The database as tasks get it. It knows which attempt holds each connection, so that one can be cut off alone. */
export function openTaskDatabase(embedded: boolean, name: string): Database {
  const db = embedded ? borrowDatabase() : ownDatabase(name);
  const { pool } = db;
  const connect = pool.connect.bind(pool);
  const holders = new WeakMap<pg.PoolClient, Attempt>();
  pool.on("release", (_error, client) => holders.get(client)?.connections.delete(client));
  if (!embedded)
    pool.on("connect", (client) =>
      blameForReading(client as unknown as pg.Client, () => holders.get(client)),
    );
  async function lend(): Promise<pg.PoolClient> {
    const attempt = currentAttempt.getStore();
    // A connection outlives the attempt that happened to open it.
    const client = await currentAttempt.run(undefined, () => connect());
    if (attempt?.fenced) {
      client.release();
      throw new Error("the attempt has been stopped");
    }
    if (attempt) holders.set(client, attempt);
    attempt?.connections.add(client);
    return client;
  }
  pool.connect = ((callback?: never) => (callback ? connect(callback) : lend())) as typeof pool.connect;
  return db;
}

/** Its open transactions are rolled back. */
export function fence(attempt: Attempt): void {
  attempt.fenced = true;
  for (const client of attempt.connections) (client as unknown as pg.Client).end().catch(() => {});
}
