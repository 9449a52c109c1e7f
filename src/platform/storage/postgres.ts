import pg from "pg";
import type { Logger } from "pino";
import { createDatabase, type Database } from "./database.ts";

const CONNECTIONS = 10;

export function createPool(config: pg.PoolConfig, log: Logger): pg.Pool {
  const pool = new pg.Pool({ application_name: "signalbox", ...config });
  pool.on("error", (err) => log.warn({ err }, "A database connection was lost"));
  // A lent connection reports its loss through its next query; unheard, the event would end the process.
  pool.on("connect", (client) => client.on("error", () => {}));
  return pool;
}

export function connectPostgres(url: string, log: Logger): Database {
  const config = { connectionString: url, keepAlive: true, keepAliveInitialDelayMillis: 10_000 };
  const single = { ...config, max: 1, connectionTimeoutMillis: 3000 };
  const pools = {
    pool: createPool({ ...config, max: CONNECTIONS, connectionTimeoutMillis: 10_000 }, log),
    enginePool: createPool({ ...single, idleTimeoutMillis: 0, pipeline: true }, log),
    leasePool: createPool(single, log),
  };
  return createDatabase(pools, async () => {
    await Promise.all(Object.values(pools).map((pool) => pool.end()));
  });
}
