import pg from "pg";
import { millisecondsOf, repeat } from "./statistics.ts";

export async function withClient<T>(url: string, work: (client: pg.Client) => Promise<T>): Promise<T> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return await work(client);
  } finally {
    await client.end();
  }
}

const databaseAt = (serverUrl: string, name: string): string => new URL(`/${name}`, serverUrl).href;

/** Replaces any database of that name on the bench's own server. */
export async function freshDatabase(
  serverUrl: string,
  name: string,
  template = "template1",
): Promise<string> {
  await withClient(serverUrl, async (client) => {
    const id = pg.escapeIdentifier(name);
    await client.query(`drop database if exists ${id} with (force)`);
    await client.query(`create database ${id} template ${pg.escapeIdentifier(template)} strategy file_copy`);
  });
  return databaseAt(serverUrl, name);
}

/** Postgres sleeps before each flush of its log, and commits that arrive meanwhile share it: a slow disk does the same. */
export async function delayCommits(serverUrl: string, milliseconds: number): Promise<void> {
  await withClient(serverUrl, async (client) => {
    await client.query(`alter system set commit_delay = ${Math.round(milliseconds * 1000)}`);
    await client.query("alter system set commit_siblings = 0");
    await client.query("select pg_reload_conf()");
  });
}

/** What the server is, and how long a commit really takes on it. Figures without durable commits would be worthless. */
export function describePostgres(serverUrl: string): Promise<{ version: string; commitMs: number }> {
  return withClient(serverUrl, async (client) => {
    const { rows } = await client.query<{ version: string; durable: boolean }>(
      `select current_setting('server_version') as version,
              current_setting('fsync') = 'on' and current_setting('synchronous_commit') = 'on' as durable`,
    );
    if (!rows[0]?.durable) throw new Error("This Postgres does not flush its commits.");
    await client.query("create table if not exists commit_probe ()");
    const commits = await repeat(50, () =>
      millisecondsOf(() => client.query("insert into commit_probe default values")),
    );
    return { version: rows[0].version, commitMs: commits.median };
  });
}
