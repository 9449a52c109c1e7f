import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { isJsonObject, type Json, parseJson, stringifyJson } from "../../../model/json.ts";
import { CONNECT_TIMEOUT, limitRowSize, type SqlSession, type SqlConnection } from "./session.ts";
import { tlsOf } from "./tls.ts";

const { builtins } = pg.types;
const TEXT_ARRAY: number = 1009;
/** The type of an array's elements, by the array's type. */
const ELEMENTS: Record<number, number | undefined> = {
  199: builtins.JSON,
  1001: builtins.BYTEA,
  1016: builtins.INT8,
  1021: builtins.FLOAT4,
  1022: builtins.FLOAT8,
  1115: builtins.TIMESTAMP,
  1182: builtins.DATE,
  1185: builtins.TIMESTAMPTZ,
  1187: builtins.INTERVAL,
  1231: builtins.NUMERIC,
  3807: builtins.JSONB,
};
/** How often, in milliseconds, the server is asked to look whether we are still there. */
const CLIENT_CHECK = 2000;

/** Left to itself the driver reads dates in the worker's own zone, gives every count as text and rounds long numbers. */
function parserOf(type: number): (text: string) => unknown {
  if (type === builtins.INT8) return (text) => (Number.isSafeInteger(Number(text)) ? Number(text) : text);
  const asWritten: number[] = [builtins.DATE, builtins.TIMESTAMP, builtins.INTERVAL, builtins.BYTEA];
  if (asWritten.includes(type)) return (text) => text;
  if (type === builtins.JSON || type === builtins.JSONB) return parseJson;
  // JSON has no NaN or Infinity.
  if (type === builtins.FLOAT4 || type === builtins.FLOAT8)
    return (text) => (Number.isFinite(Number(text)) ? Number(text) : text);
  if (type === builtins.TIMESTAMPTZ) return instantOf;
  const element = ELEMENTS[type];
  if (element === undefined) return pg.types.getTypeParser(type) as (text: string) => unknown;
  const parse = parserOf(element);
  const each = (item: unknown): unknown =>
    Array.isArray(item) ? item.map(each) : typeof item === "string" ? parse(item) : item;
  return (text) => each(pg.types.getTypeParser(TEXT_ARRAY)(text));
}

/** In UTC, with the microseconds that a Date would drop. */
function instantOf(text: string): string {
  const date: unknown = pg.types.getTypeParser(builtins.TIMESTAMPTZ)(text);
  if (!(date instanceof Date)) return text;
  return date.toISOString().replace("Z", `${/\.\d{3}(\d+)/.exec(text)?.[1] ?? ""}Z`);
}

/** A list is bound as an array, and a mapping as JSON. */
function bindable(value: Json): Json {
  if (Array.isArray(value)) return value.map(bindable);
  return isJsonObject(value) ? stringifyJson(value) : value;
}

async function connect(settings: SqlConnection, name: string): Promise<pg.Client> {
  const { host, port, database, username, password } = settings;
  const { url: address, mode, files } = await tlsOf(settings);
  const ssl = mode &&
    mode !== "off" && {
      ...files,
      rejectUnauthorized: mode !== "unchecked",
      ...(mode === "issuer" && { checkServerIdentity: () => undefined }),
    };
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
    keepAliveInitialDelayMillis: 10_000,
    types: { getTypeParser: parserOf } as pg.CustomTypesConfig,
  });
  // The running statement fails with the same error.
  client.on("error", () => {});
  await client.connect();
  return client;
}

export async function openPostgres(
  connection: SqlConnection,
  log: (line: string) => void,
): Promise<SqlSession> {
  // Stopped by name, since behind a pooler a process id may have passed to someone else.
  const name = `signalbox-${randomUUID()}`;
  const client = await connect(connection, name);
  client.on("notice", (notice) => log(`${notice.severity}: ${notice.message}`));
  // So that a statement does not outlive a killed worker. Servers before 14, and Redshift, refuse the setting.
  const checksClient = await client.query(`set client_connection_check_interval = ${CLIENT_CHECK}`).then(
    () => true,
    () => false,
  );
  client.connection.on("message", limitRowSize(client.connection.stream));
  let status = "I";
  client.connection.on("readyForQuery", (message: { status: string }) => (status = message.status));

  async function terminate(): Promise<void> {
    const other = await connect(connection, "signalbox");
    const { rowCount } = await other
      .query("select pg_terminate_backend(pid) from pg_stat_activity where application_name = $1", [name])
      .finally(() => other.end());
    if (!rowCount) throw new Error("its session was not found");
  }

  return {
    run(text, values, listener) {
      const query = new pg.Query<Json[]>({
        text,
        values: values.map(bindable),
        rowMode: "array",
      } as pg.QueryConfig);
      // The query itself has no event for a result without rows.
      const onColumns = ({ fields }: { fields: pg.FieldDef[] }): void =>
        listener?.onResult(fields.map((field) => field.name));
      client.connection.on("rowDescription", onColumns);
      return new Promise<{ changed: number }>((resolve, reject) => {
        query.on("row", (row) => listener?.onRow(row));
        query.on("error", reject).on("end", (ended) => {
          const writes = [ended].flat().filter((result) => result.command !== "SELECT");
          resolve({ changed: writes.reduce((sum, result) => sum + (result.rowCount ?? 0), 0) });
        });
        client.query(query);
      }).finally(() => client.connection.off("rowDescription", onColumns));
    },
    inTransaction: async () => status !== "I",
    interrupt: () =>
      terminate().catch(async (error: unknown) => {
        if (!checksClient) throw error;
        await client.end();
        await sleep(CLIENT_CHECK * 1.25);
      }),
    close: () => client.end(),
    // Bad data, a broken constraint, a wrong password, a syntax error. A missing table may yet be made.
    isMistake: (error) =>
      error instanceof pg.DatabaseError && /^(22|23|28|25001|42601)/.test(error.code ?? ""),
  };
}
