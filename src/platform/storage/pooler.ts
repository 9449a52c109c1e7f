import pg from "pg";
import { sqlOn, unavailable } from "./database.ts";

export const SHARED_SESSIONS = {
  message:
    "DATABASE_URL leads to a pooler in transaction or statement mode, but Signalbox keeps prepared statements and settings in its sessions.",
  fix: "Connect to Postgres directly, or give this database or user pool_mode = session.",
};

/** Whether two open connections share a server session, or one moves between sessions. It leaves nothing in them. */
export async function sharesSessions(config: pg.ClientConfig, timeout: number): Promise<boolean> {
  const clients: pg.Client[] = [];
  try {
    for (let count = 0; count < 2; count++) {
      const client = new pg.Client({ ...config, connectionTimeoutMillis: timeout });
      clients.push(client.on("error", () => {}));
      await client.connect();
    }
    const seen = [new Set<number>(), new Set<number>()] as const;
    // In this order, a pooler shows itself whether it hands out the last session used or the next in turn.
    for (const which of [0, 0, 1, 1, 0, 1] as const) {
      const [row] = await sqlOn(clients[which]!, timeout).query<{ pid: number }>(
        "select pg_backend_pid() as pid",
      );
      seen[which].add(row!.pid);
    }
    return seen.some((pids) => pids.size > 1) || [...seen[0]].some((pid) => seen[1].has(pid));
  } catch (error) {
    throw unavailable(error);
  } finally {
    await Promise.all(clients.map((client) => client.end()));
  }
}
