import { once } from "node:events";
import type { Connection, ResultSetHeader } from "mysql2";
import type { JsonObject } from "../../model/json.ts";
import { CONNECT_TIMEOUT, type Session, type SqlConnection } from "./session.ts";

async function connect({
  url,
  host,
  port,
  database,
  username,
  password,
  ssl,
}: SqlConnection): Promise<Connection> {
  const { createConnection } = await import("mysql2");
  const connection = createConnection({
    ...(url ? { uri: url } : { host, port, database }),
    user: username,
    password,
    ssl: ssl ? { ...(ssl === true ? {} : ssl), rejectUnauthorized: true, verifyIdentity: true } : undefined,
    connectTimeout: CONNECT_TIMEOUT,
    multipleStatements: true,
    dateStrings: true,
    supportBigNumbers: true,
  });
  await once(connection, "connect");
  return connection;
}

export async function openMysql(settings: SqlConnection): Promise<Session> {
  const connection = await connect(settings);
  let fail = (_error: Error): void => {};
  // A lost connection is reported here and not by the statement.
  connection.on("error", (error: Error) => fail(error));
  return {
    run(text, values, listener) {
      // `query` would splice the values into the text on our side; `execute` binds them on the server.
      const bound = values.slice(0, text.split("?").length - 1);
      const query = bound.length > 0 ? connection.execute(text, bound) : connection.query(text);
      let changed = 0;
      let hasRows = false;
      return new Promise((resolve, reject) => {
        fail = reject;
        query.on("fields", (fields: unknown) => {
          hasRows = fields !== undefined;
          if (hasRows) listener?.onResult();
        });
        query.on("result", (result: unknown) => {
          if (hasRows) listener?.onRow(result as JsonObject);
          else changed += (result as ResultSetHeader).affectedRows;
        });
        query.on("error", reject).on("end", () => resolve({ changed }));
      });
    },
    async interrupt() {
      const other = (await connect(settings)).promise();
      await other.query("kill ?", [connection.threadId]).finally(() => other.end());
    },
    async close() {
      connection.destroy();
      fail(new Error("The connection was closed"));
    },
    isMistake: (error) => /^(22|23|28|42000)/.test((error as { sqlState?: string }).sqlState ?? ""),
  };
}
