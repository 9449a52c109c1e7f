import { Redis } from "ioredis";
import type { OwnServers } from "./arena.ts";
import { withClient } from "./postgres.ts";
import { type Usage, usageIn, usageOf } from "./processes.ts";

export type Store = "postgres" | "redis";

async function postgresMeter(url: string): Promise<() => Usage> {
  const { rows } = await withClient(url, (client) =>
    client.query<{ data_directory: string }>("show data_directory"),
  );
  // Every one of its processes works in that folder.
  return () => usageIn(rows[0]!.data_directory);
}

async function redisMeter(url: string): Promise<() => Usage> {
  const redis = new Redis(url);
  const info = await redis.info("server").finally(() => redis.disconnect());
  const pid = /^process_id:(\d+)/m.exec(info)![1]!;
  return () => usageOf(pid);
}

/** For each store, a function that reads what it uses without connecting to it. */
export function metersOf(stores: Store[], { databaseUrl, redisUrl }: OwnServers): Promise<(() => Usage)[]> {
  return Promise.all(
    stores.map((store) => (store === "postgres" ? postgresMeter(databaseUrl) : redisMeter(redisUrl))),
  );
}
