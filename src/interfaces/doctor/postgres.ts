import pg from "pg";
import { migrations } from "../../../migrations/index.ts";
import { messageOf } from "../../model/errors.ts";
import { SecretBox } from "../../platform/secrets/box.ts";
import { checkKeys } from "./project.ts";
import { keyChecks } from "../../platform/tables/key-checks.ts";
import { everythingSealed } from "../../platform/tables/secrets.ts";
import { isUnavailable, type Sql, sqlOn } from "../../platform/storage/database.ts";
import { SHARED_SESSIONS, sharesSessions } from "../../platform/storage/pooler.ts";
import { databaseProblem } from "../../scheduler/index.ts";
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

/** No server has ever started on it. */
export const NEW_DATABASE: Finding = ok(
  "Schema",
  `The database is new. "signalbox start" will apply ${Object.keys(migrations).length} migrations.`,
);

const UNTRUSTED = /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/;

function fixFor(error: unknown): string {
  const { code = "", message } = (isUnavailable(error) ? (error as Error).cause : error) as pg.DatabaseError;
  if (UNTRUSTED.test(code))
    return "Its certificate comes from a CA that is not trusted. Name the CA's PEM file in SIGNALBOX_CA_FILE, or as sslrootcert in DATABASE_URL.";
  if (code === "ERR_TLS_CERT_ALTNAME_INVALID")
    return "Use a host name in DATABASE_URL that its certificate lists.";
  if (code.startsWith("CERT_")) return "Renew the server's certificate, or correct this machine's clock.";
  if (code === "ENOENT" || code === "EACCES")
    return "Correct the path of that file in DATABASE_URL, or its permissions.";
  if (/does not support SSL/.test(message))
    return "Turn on TLS in the server, or take sslmode out of DATABASE_URL.";
  if (/no encryption|SSL required/.test(message))
    return `If the server requires TLS, add sslmode=verify-full to DATABASE_URL. ${WRONG_LOGIN}`;
  return FIXES[code] ?? networkFix("DATABASE_URL");
}

/** It neither migrates nor registers anything. Its one write is to the row that is kept for health checks. */
export async function checkPostgres(env: Environment, queues: string[]): Promise<Finding[]> {
  const problem = addressProblem(env, "DATABASE_URL");
  if (problem) return [problem];
  const config = { connectionString: env.DATABASE_URL, connectionTimeoutMillis: ANSWER_WITHIN };
  let client: pg.Client | undefined;
  try {
    if (await sharesSessions(config, ANSWER_WITHIN))
      return [failed("Postgres", SHARED_SESSIONS.message, SHARED_SESSIONS.fix)];
    client = new pg.Client(config).on("error", () => {});
    await client.connect();
    const sql = sqlOn(client, ANSWER_WITHIN);
    const server = await checkServer(sql);
    const done = await appliedMigrations(sql);
    const unknown = done.find((name) => !(name in migrations));
    if (unknown) {
      const message = `A newer Signalbox has migrated this database (${unknown}).`;
      return [server, failed("Schema", message, "Upgrade this installation.")];
    }
    if (done.length === 0) return [server, NEW_DATABASE];
    const pending = Object.keys(migrations).length - done.length;
    if (pending !== 0) return [server, ok("Schema", `"signalbox start" will apply ${pending} migrations.`)];
    const stuck = server.state === "failed" ? undefined : await databaseProblem(sql);
    if (stuck)
      return [
        failed(
          "Postgres",
          stuck,
          "No work moves until that ends. It then goes on by itself, and none is lost.",
        ),
      ];
    const secrets = await checkStoredSecrets(sql, env);
    return [server, ok("Schema", "It is up to date."), ...secrets, await checkWorkers(sql, queues)];
  } catch (error) {
    const cause = messageOf(isUnavailable(error) ? (error as Error).cause : error);
    return [failed("Postgres", `Cannot use the database: ${cause}.`, fixFor(error))];
  } finally {
    await client?.end();
  }
}

async function checkServer(sql: Sql): Promise<Finding> {
  const [server] = await sql.query<{
    version: number;
    durable: boolean;
    standby: boolean;
    mayCreate: boolean;
    readOnly: boolean;
  }>(
    `select current_setting('server_version_num')::int / 10000 as version, pg_is_in_recovery() as standby,
       current_setting('synchronous_commit') <> 'off' and current_setting('fsync') = 'on' as durable,
       current_setting('transaction_read_only')::bool as read_only,
       coalesce(has_schema_privilege(current_schema(), 'create'), false) as may_create`,
  );
  const { version, durable, standby, mayCreate, readOnly } = server!;
  if (version < OLDEST_VERSION) {
    const fix = `Upgrade it to ${OLDEST_VERSION} or later.`;
    return failed("Postgres", `The server is Postgres ${version}.`, fix);
  }
  if (standby)
    return failed("Postgres", "This is a read-only standby.", "Point DATABASE_URL at the primary.");
  if (readOnly)
    return failed(
      "Postgres",
      "Postgres is read-only.",
      "Check its free disk space, and default_transaction_read_only.",
    );
  if (!mayCreate) {
    const fix =
      "Make the user its owner: ALTER DATABASE <database> OWNER TO <user>. Or give it a schema: CREATE SCHEMA AUTHORIZATION <user>.";
    return failed("Postgres", "The user may not create tables in this database.", fix);
  }
  if (!durable) {
    const fix = "Turn on fsync and synchronous_commit.";
    return warning("Postgres", "Commits are not durable, so a crash could lose or repeat runs.", fix);
  }
  return ok("Postgres", `Postgres ${version} answers.`);
}

async function checkStoredSecrets(sql: Sql, env: Environment): Promise<Finding[]> {
  // A malformed key has a finding of its own.
  if (checkKeys(env).some(({ check, state }) => check === "Secret key" && state === "failed")) return [];
  const box = new SecretBox(env);
  const counts = { current: 0, previous: 0, lost: 0 };
  for await (const { sealed } of everythingSealed(sql)) counts[box.keyOf(sealed) ?? "lost"]++;
  const all = counts.current + counts.previous + counts.lost;
  const inUse = (await keyChecks(sql)).map((sealed) => box.keyOf(sealed));
  if (counts.lost > 0 || inUse.includes(undefined)) {
    const fix =
      'Set the key they were stored under as SIGNALBOX_PREVIOUS_SECRET_KEY, then run "signalbox rotate-key".';
    const message =
      counts.lost > 0
        ? `${counts.lost} of ${all} do not open with this key.`
        : "Other processes use a key that this one lacks, so it would not start.";
    return [failed("Stored secrets", message, fix)];
  }
  if (counts.previous > 0 || inUse.includes("previous")) {
    const fix = 'Run "signalbox rotate-key" before you remove SIGNALBOX_PREVIOUS_SECRET_KEY.';
    const message =
      counts.previous > 0
        ? `${counts.previous} of ${all} still need the previous key.`
        : "The previous key is still in use.";
    return [warning("Stored secrets", message, fix)];
  }
  return all > 0 ? [ok("Stored secrets", `All ${all} open with the current key.`)] : [];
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
