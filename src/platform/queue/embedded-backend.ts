import { EventEmitter } from "node:events";
import { createPostgresBackend, type PgPool, Queue, runMigrations, Worker } from "bullmq";
import type pg from "pg";
import { withClient } from "../storage/database.ts";
import type { Backend } from "./backend.ts";

/** BullMQ keeps a client checked out to listen on. With one connection in all, it gets a stand-in that shares it. */
function sharedPool(pool: pg.Pool, listener: pg.PoolClient): PgPool {
  const query = (text: string, values?: unknown[]): Promise<pg.QueryResult> =>
    withClient(pool, (client) => client.query(text, values));
  const connect = async (): Promise<EventEmitter> => {
    const client = new EventEmitter();
    const repeat = (message: pg.Notification): void => void client.emit("notification", message);
    listener.on("notification", repeat);
    return Object.assign(client, { query, release: () => void listener.off("notification", repeat) });
  };
  return Object.assign(new EventEmitter().setMaxListeners(0), {
    query,
    connect,
    end: async () => {},
  }) as unknown as PgPool;
}

export async function embeddedBackend(pool: pg.Pool): Promise<Backend> {
  const listener = await withClient(pool, async (client) => {
    await runMigrations(client);
    await client.query("set search_path = public, bullmq");
    return client.setMaxListeners(0);
  });
  const connection = sharedPool(pool, listener);
  return {
    producer: (name) => new Queue(name, { connection }, createPostgresBackend) as unknown as Queue,
    consumer: (name, processor, options) =>
      new Worker(name, processor, { ...options, connection }, createPostgresBackend) as unknown as Worker,
    ready: () => true,
    probe: async () => {},
    close: async () => {},
  };
}
