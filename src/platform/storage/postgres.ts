import pg from "pg";
import type { Logger } from "pino";
import { createDatabase, type Database, type Sql } from "./database.ts";
import type { Clock } from "../../model/clock.ts";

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

// Below this the difference is as likely to be the round trip as the clocks.
const NOTICEABLE_SKEW = 250;

/** Real time as the database tells it, so that machines whose clocks differ still agree on what is due. */
export class DatabaseClock implements Clock {
  #skew = 0;

  now(): Date {
    return new Date(Date.now() + this.#skew);
  }

  async sync(sql: Sql): Promise<void> {
    const asked = Date.now();
    const [row] = await sql.query<{ now: Date }>("select clock_timestamp() as now");
    const answered = Date.now();
    if (answered - asked > NOTICEABLE_SKEW) return;
    const skew = row!.now.getTime() - Math.round((asked + answered) / 2);
    this.#skew = Math.abs(skew) < NOTICEABLE_SKEW ? 0 : skew;
  }
}
