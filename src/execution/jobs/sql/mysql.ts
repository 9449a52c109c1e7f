import { once } from "node:events";
import type { Readable } from "node:stream";
import type { Connection, FieldPacket, ResultSetHeader } from "mysql2";
import { type Json, parseJson, stringifyJson } from "../../../model/json.ts";
import { CONNECT_TIMEOUT, limitRowSize, type SqlSession, type SqlConnection } from "./session.ts";
import { tlsOf } from "./tls.ts";

const BIT = 16;
const JSON_COLUMN = 245;
const IN_TRANSACTION = 1;

/** The driver gives a BIT as bytes. */
function numberOf(bits: Buffer): Json {
  const digits = BigInt(`0x0${bits.toString("hex")}`).toString();
  return Number.isSafeInteger(Number(digits)) ? Number(digits) : digits;
}

function cellOf(cell: Json, { columnType, extendedFormat }: FieldPacket): Json {
  if (columnType === BIT && Buffer.isBuffer(cell)) return numberOf(cell);
  // MariaDB's JSON is text that is marked as such.
  const isJson = columnType === JSON_COLUMN || extendedFormat === "json";
  return isJson && typeof cell === "string" ? parseJson(cell) : cell;
}

/** The server reads the digits of a long number from text. */
function bindable(value: Json): string | number | boolean | null {
  return typeof value === "object" && value !== null ? stringifyJson(value) : value;
}

async function connect(settings: SqlConnection): Promise<Connection> {
  const { host, port, database, username, password } = settings;
  const { url, mode = "off", files } = await tlsOf(settings);
  const { createConnection } = await import("mysql2");
  const checks = {
    rejectUnauthorized: mode === "issuer" || mode === "full",
    verifyIdentity: mode === "full",
  };
  const driverDecides = url?.searchParams.has("ssl") && !checks.rejectUnauthorized;
  async function open(encrypted: boolean): Promise<Connection> {
    const connection = createConnection({
      ...(url ? { uri: url.href } : { host, port, database }),
      user: username,
      password,
      ssl: encrypted ? { ...files, ...checks } : undefined,
      connectTimeout: CONNECT_TIMEOUT,
      multipleStatements: true,
      rowsAsArray: true,
      dateStrings: true,
      supportBigNumbers: true,
      jsonStrings: true,
    });
    await once(connection, "connect");
    return connection;
  }
  return open(mode !== "off" && !driverDecides).catch((error: { code?: string }) => {
    if (mode === "if-offered" && error.code === "HANDSHAKE_NO_SSL_SUPPORT") return open(false);
    throw error;
  });
}

export async function openMysql(settings: SqlConnection): Promise<SqlSession> {
  const connection = await connect(settings);
  const rowEnded = limitRowSize((connection as unknown as { stream: Readable }).stream);
  let fail = (_error: Error): void => {};
  // A lost connection is reported here and not by the statement.
  connection.on("error", (error: Error) => fail(error));
  return {
    run(text, values, listener) {
      // `query` would splice the values into the text on our side; `execute` binds them on the server.
      const query =
        values.length > 0 ? connection.execute(text, values.map(bindable)) : connection.query(text);
      let changed = 0;
      let columns: FieldPacket[] | undefined;
      return new Promise((resolve, reject) => {
        fail = reject;
        query.on("fields", (fields: unknown) => {
          columns = fields as FieldPacket[] | undefined;
          if (columns) listener?.onResult(columns.map((column) => column.name));
        });
        query.on("result", (result: unknown) => {
          rowEnded();
          if (Array.isArray(result)) {
            listener?.onRow(result.map((cell: Json, index) => cellOf(cell, columns![index]!)));
          } else changed += (result as ResultSetHeader).affectedRows;
        });
        query.on("error", reject).on("end", () => resolve({ changed }));
      });
    },
    async inTransaction() {
      const [{ serverStatus }] = await connection.promise().query<ResultSetHeader>("do 0");
      return (serverStatus & IN_TRANSACTION) !== 0;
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
