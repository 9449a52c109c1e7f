import { randomUUID } from "node:crypto";
import pg from "pg";
import type { JsonObject } from "../../model/json.ts";
import { CONNECT_TIMEOUT, type Session, type SqlConnection } from "./session.ts";

const { builtins } = pg.types;
const DATE_ARRAYS = [1115, 1182];
const TEXT_ARRAY = 1009;

/** Left to itself the driver reads dates in the worker's own zone, and gives every count as text. */
function parserOf(type: number): (text: string) => unknown {
  if (type === builtins.INT8) return (text) => (Number.isSafeInteger(Number(text)) ? Number(text) : text);
  const asWritten: number[] = [builtins.DATE, builtins.TIMESTAMP, builtins.INTERVAL, builtins.BYTEA];
  if (asWritten.includes(type)) return (text) => text;
  return pg.types.getTypeParser(DATE_ARRAYS.includes(type) ? TEXT_ARRAY : type) as (text: string) => unknown;
}

async function connect(
  { url, host, port, database, username, password, ssl }: SqlConnection,
  name: string,
): Promise<pg.Client> {
  const address = url ? new URL(url) : undefined;
  // The driver lets a URL with no password override one given beside it.
  if (address && username) address.username = encodeURIComponent(username);
  if (address && password) address.password = encodeURIComponent(password);
  address?.searchParams.delete("application_name");
  const client = new pg.Client({
    ...(address ? { connectionString: address.href } : { host, port, database, user: username, password }),
    ssl,
    application_name: name,
    connectionTimeoutMillis: CONNECT_TIMEOUT,
    keepAlive: true,
    types: { getTypeParser: parserOf } as pg.CustomTypesConfig,
  });
  // The running statement fails with the same error.
  client.on("error", () => {});
  await client.connect();
  return client;
}

export async function openPostgres(connection: SqlConnection, log: (line: string) => void): Promise<Session> {
  // Stopped by name, since behind a pooler a process id may have passed to someone else.
  const name = `signalbox-${randomUUID()}`;
  const client = await connect(connection, name);
  client.on("notice", (notice) => log(`${notice.severity}: ${notice.message}`));
  // So that a statement does not outlive a killed worker. Servers before 14, and Redshift, refuse the setting.
  await client.query("set client_connection_check_interval = 2000").catch(() => {});

  return {
    run(text, values, listener) {
      const highest = [...text.matchAll(/\$(\d+)/g)].reduce(
        (most, [, index]) => Math.max(most, Number(index)),
        0,
      );
      const query = new pg.Query<JsonObject>({ text, values: values.slice(0, highest) });
      let current: unknown;
      return new Promise((resolve, reject) => {
        query.on("row", (row, result) => {
          if (result !== current) listener?.onResult();
          current = result;
          listener?.onRow(row);
        });
        query.on("error", reject).on("end", (ended) => {
          const results = [ended].flat();
          const last = results.findLast((result) => result.fields.length > 0);
          if (last && last !== current) listener?.onResult();
          const writes = results.filter((result) => result.command !== "SELECT");
          resolve({ changed: writes.reduce((sum, result) => sum + (result.rowCount ?? 0), 0) });
        });
        client.query(query);
      });
    },
    async interrupt() {
      const other = await connect(connection, "signalbox");
      await other
        .query("select pg_terminate_backend(pid) from pg_stat_activity where application_name = $1", [name])
        .finally(() => other.end());
    },
    close: () => client.end(),
    // Bad data, a broken constraint, a wrong password, a syntax error. A missing table may yet be made.
    isMistake: (error) => error instanceof pg.DatabaseError && /^(22|23|28|42601)/.test(error.code ?? ""),
  };
}
