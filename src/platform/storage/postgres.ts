import pg from "pg";
import type { Logger } from "pino";
import { createDatabase, type Database, readOnlySessions, sqlOn } from "./database.ts";
import { SHARED_SESSIONS, sharesSessions } from "./pooler.ts";
import { Refusal } from "../../model/errors.ts";

const CONNECTIONS = 10;
const READER_CONNECTIONS = 3;
/** Each of Signalbox's own sessions shares this advisory lock, which tells it from other sessions of the same user. */
export const SESSION_MARK = 7_402_003;

/**
 * Has the server end a statement whose connection has closed or died, and any that outlasts `longest` milliseconds
 * (0 for no limit). A shorter statement_timeout of the server's own stands. Signalbox's `own` statements are never
 * compiled, which would take longer than running them.
 */
function prepareSession(longest: number, own: boolean): pg.PoolConfig["onConnect"] {
  // oxlint-disable-next-line typescript/no-misused-promises -- The pool awaits it, though its types do not say so.
  return async (client) => {
    // The pool listens only once this is done.
    client.on("error", () => {});
    const [session] = await sqlOn(client, 3000).search<{ standby: boolean; readOnly: boolean }>(
      `select pg_is_in_recovery() as standby, current_setting('transaction_read_only')::bool as read_only,
         case when $2 then pg_advisory_lock_shared(${SESSION_MARK}) end,
         case when $2 then set_config('jit', 'off', false) end,
         set_config('tcp_keepalives_idle', '10', false), set_config('tcp_keepalives_interval', '3', false),
         set_config('tcp_keepalives_count', '3', false),
         case when version() !~* 'windows|visual c|mingw' then set_config('client_connection_check_interval', '1s', false) end,
         case when $1::int > 0 and current_setting('statement_timeout')::interval not between '1 ms' and $1 * interval '1 ms'
           then set_config('statement_timeout', $1::text, false) end`,
      [longest, own],
    );
    // After a failover the old primary may answer as a standby, and what it has may be out of date.
    if (session!.standby) throw new Error("the server is a read-only standby, not the primary");
    if (session!.readOnly) readOnlySessions.add(client);
  };
}

export function createPool(config: pg.PoolConfig, log: Logger): pg.Pool {
  const pool = new pg.Pool({ application_name: "signalbox", ...config });
  // The error carries its whole client, with the key that cancels the session's statements.
  pool.on("error", ({ message }) => log.warn({ cause: message }, "A database connection was lost"));
  // A lent connection reports its loss through its next query; unheard, the event would end the process.
  pool.on("connect", (client) => client.on("error", () => {}));
  return pool;
}

/** Only `own` sessions may be ended by the watchdog: users' code may keep a transaction open as long as it likes. */
export function connectPostgres(url: string, log: Logger, own = false): Database {
  const config = { connectionString: url, keepAlive: true, keepAliveInitialDelayMillis: 10_000 };
  const single = { ...config, max: 1, connectionTimeoutMillis: 3000, onConnect: prepareSession(15_000, own) };
  const pools = {
    pool: createPool(
      { ...config, max: CONNECTIONS, connectionTimeoutMillis: 10_000, onConnect: prepareSession(0, own) },
      log,
    ),
    enginePool: createPool({ ...single, idleTimeoutMillis: 0, pipeline: true }, log),
    leasePool: createPool(single, log),
    watchPool: createPool(single, log),
  };
  return createDatabase(pools, async () => {
    await Promise.all(Object.values(pools).map((pool) => pool.end()));
  });
}

/** A few read-only connections beside the server's own. They are opened when needed, and closed when idle. */
export function connectReader(beside: Database, url: string, log: Logger): Database {
  const prepare = prepareSession(15_000, true)!;
  const config: pg.PoolConfig = {
    connectionString: url,
    application_name: "signalbox-console",
    keepAlive: true,
    max: READER_CONNECTIONS,
    connectionTimeoutMillis: 10_000,
    // oxlint-disable-next-line typescript/no-misused-promises -- As in prepareSession.
    async onConnect(client) {
      await Promise.resolve(prepare(client));
      await client.query("set default_transaction_read_only = on");
    },
  };
  const pool = createPool(config, log);
  const { enginePool, leasePool, watchPool } = beside;
  return createDatabase({ pool, enginePool, leasePool, watchPool }, () => pool.end());
}

/** The server's own connections. It refuses a pooler that Signalbox cannot work through. */
export async function openPostgres(url: string, log: Logger): Promise<Database> {
  if (await sharesSessions({ connectionString: url }, 10_000))
    throw new Refusal("invalid", `${SHARED_SESSIONS.message} ${SHARED_SESSIONS.fix}`);
  return connectPostgres(url, log, true);
}
