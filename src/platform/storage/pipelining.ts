import pg from "pg";
import { type Sql, sqlOn, withFilter } from "./database.ts";

// Two ways to let a caller send statements without waiting for each answer.

function around(sql: Sql, wrap: <Row>(send: () => Promise<Row[]>) => Promise<Row[]>): Sql {
  return withFilter({
    query: (text, values) => wrap(() => sql.query(text, values)),
    search: (text, values) => wrap(() => sql.search(text, values)),
  });
}

const TRANSACTION_ABORTED = "25P02";

/**
 * For a connection in pipeline mode. Statements sent together go in one packet. Those behind one that fails get its
 * error: their own would hide an outage, and a caller may hear any of them first.
 */
export function pipelined(client: pg.PoolClient, timeout: number): Sql {
  const { stream } = (client as unknown as pg.Client).connection;
  let cause: unknown;
  const fail = (error: unknown): never => {
    if (error instanceof pg.DatabaseError && error.code === TRANSACTION_ABORTED) throw cause ?? error;
    cause = error;
    throw error;
  };
  return around(sqlOn(client, timeout), (send) => {
    stream.cork();
    process.nextTick(() => stream.uncork());
    return send().catch(fail);
  });
}

/** For the embedded database, which must answer each statement before it is sent the next. */
export function oneAtATime(client: pg.PoolClient): Sql {
  let last: Promise<unknown> = Promise.resolve();
  return around(
    sqlOn(client, 0),
    <Row>(send: () => Promise<Row[]>) => (last = last.then(send)) as Promise<Row[]>,
  );
}
