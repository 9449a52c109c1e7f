import pg from "pg";
import { migrations } from "../../../migrations/index.ts";
import { messageOf } from "../../model/errors.ts";
import { SecretBox } from "../../platform/secrets/box.ts";
import { everythingSealed } from "../../platform/tables/secrets.ts";
import { type Sql, sqlOn } from "../../platform/storage/database.ts";
import { appliedMigrations } from "../../platform/storage/migrate.ts";
import { addressProblem, networkFix } from "./settings.ts";
import { ANSWER_WITHIN, failed, type Finding, ok, warning } from "./finding.ts";
import { workersSeenLastMinute } from "../../scheduler/tables/workers.ts";
import type { Environment } from "../../platform/environment.ts";

const OLDEST_VERSION = 15;
const WRONG_LOGIN = "Check the user and password in DATABASE_URL, and the server's pg_hba.conf.";
const FIXES: Record<string, string> = {
  "28P01": WRONG_LOGIN,
  "28000": WRONG_LOGIN,
  "3D000": "Create it with createdb, or correct the name at the end of DATABASE_URL.",
};

/** Only reads: it neither migrates nor registers anything. */
export async function checkPostgres(env: Environment, queues: string[]): Promise<Finding[]> {
  const problem = addressProblem(env, "DATABASE_URL");
  if (problem) return [problem];
  const client = new pg.Client({
    connectionString: env.DATABASE_URL,
    connectionTimeoutMillis: ANSWER_WITHIN,
  });
  client.on("error", () => {});
  try {
    await client.connect();
    const sql = sqlOn(client, ANSWER_WITHIN);
    const server = await checkServer(sql);
    const done = await appliedMigrations(sql);
    const unknown = done.find((name) => !(name in migrations));
    if (unknown) {
      const message = `A newer Signalbox has migrated this database (${unknown}).`;
      return [server, failed("Schema", message, "Upgrade this installation.")];
    }
    const pending = Object.keys(migrations).length - done.length;
    if (pending !== 0) return [server, ok("Schema", `"signalbox start" will apply ${pending} migrations.`)];
    const secrets = await checkStoredSecrets(sql, env);
    return [server, ok("Schema", "It is up to date."), ...secrets, await checkWorkers(sql, queues)];
  } catch (error) {
    const fix = FIXES[(error as pg.DatabaseError).code ?? ""] ?? networkFix("DATABASE_URL");
    return [failed("Postgres", `Cannot use the database: ${messageOf(error)}.`, fix)];
  } finally {
    await client.end();
  }
}

async function checkServer(sql: Sql): Promise<Finding> {
  const [server] = await sql.query<{
    version: number;
    durable: boolean;
    standby: boolean;
    mayCreate: boolean;
  }>(
    `select current_setting('server_version_num')::int / 10000 as version, pg_is_in_recovery() as standby,
       current_setting('synchronous_commit') <> 'off' and current_setting('fsync') = 'on' as durable,
       has_schema_privilege('public', 'create') and has_database_privilege(current_database(), 'create') as may_create`,
  );
  const { version, durable, standby, mayCreate } = server!;
  if (version < OLDEST_VERSION) {
    const fix = `Upgrade it to ${OLDEST_VERSION} or later.`;
    return failed("Postgres", `The server is Postgres ${version}.`, fix);
  }
  if (standby)
    return failed("Postgres", "This is a read-only standby.", "Point DATABASE_URL at the primary.");
  if (!mayCreate) {
    const fix = "Make the user its owner: ALTER DATABASE <database> OWNER TO <user>.";
    return failed("Postgres", "The user may not create tables and schemas in this database.", fix);
  }
  if (!durable) {
    const fix = "Turn on fsync and synchronous_commit.";
    return warning("Postgres", "Commits are not durable, so a crash could lose or repeat runs.", fix);
  }
  return ok("Postgres", `Postgres ${version} answers.`);
}

async function checkStoredSecrets(sql: Sql, env: Environment): Promise<Finding[]> {
  const rows: string[] = [];
  for await (const { sealed } of everythingSealed(sql)) rows.push(sealed);
  if (rows.length === 0) return [];
  const unreadableWith = (keys: Environment): number =>
    rows.filter((sealed) => {
      try {
        new SecretBox(keys).open(sealed);
        return false;
      } catch {
        return true;
      }
    }).length;
  const lost = unreadableWith(env);
  const old = unreadableWith({ SIGNALBOX_SECRET_KEY: env.SIGNALBOX_SECRET_KEY });
  if (lost > 0) {
    const fix =
      'Set the key they were stored under as SIGNALBOX_PREVIOUS_SECRET_KEY, then run "signalbox rotate-key".';
    return [failed("Stored secrets", `${lost} of ${rows.length} do not open with this key.`, fix)];
  }
  if (old > 0) {
    const fix = 'Run "signalbox rotate-key" before you remove SIGNALBOX_PREVIOUS_SECRET_KEY.';
    return [warning("Stored secrets", `${old} of ${rows.length} still need the previous key.`, fix)];
  }
  return [ok("Stored secrets", `All ${rows.length} open with the current key.`)];
}

async function checkWorkers(sql: Sql, queues: string[]): Promise<Finding> {
  const workers = await workersSeenLastMinute(sql);
  if (workers.length === 0) return warning("Workers", "None is running.", 'Run "signalbox start".');
  const unserved = queues.filter((queue) => !workers.some((worker) => worker.queues.includes(queue)));
  if (unserved.length === 0) return ok("Workers", `${workers.length} running; every queue is served.`);
  const fix = `Run "signalbox start --role worker --queues ${unserved.join(",")}".`;
  const message = `No worker serves the queue ${unserved.join(", ")}, so its tasks would wait.`;
  return warning("Workers", message, fix);
}
