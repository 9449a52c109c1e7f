import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { freePort, startServers } from "../../scripts/servers.ts";
import { checkPostgres } from "../../src/interfaces/doctor/postgres.ts";
import type { Role } from "../../src/model/duty.ts";
import { beginSlow, otherSession, readiness, SCRIPTS } from "../support/postgres.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const dir = mkdtempSync(join(tmpdir(), "signalbox-managed-"));
const servers = await startServers({ dataDir: dir });
const owner = statSync(dir);
afterAll(async () => {
  await servers.stop();
  rmSync(dir, { recursive: true, force: true });
});

async function asAdmin(...statements: string[]) {
  const admin = await otherSession(servers.databaseUrl);
  let rows;
  try {
    for (const text of statements) rows = await admin.run(text);
    return rows;
  } finally {
    await admin.end();
  }
}

const urlWith = (parts: Partial<URL>) => Object.assign(new URL(servers.databaseUrl), parts).href;
const doctor = async (url: string) => (await checkPostgres({ DATABASE_URL: url }, []))[0];

async function start(url: string, roles?: Role[]) {
  const storage = { env: { DATABASE_URL: url, REDIS_URL: servers.redisUrl }, drop: async () => {} };
  const box = await startTestSignalbox({ storage, roles, files: SCRIPTS });
  onTestFinished(() => box.stop());
  return box;
}

async function expectToWork(url: string) {
  expect(await doctor(url)).toMatchObject({ state: "ok" });
  const box = await start(url);
  expect((await box.finished((await box.trigger("quick")).id)).state).toBe("succeeded");
  expect(await readiness(box)).toBe("200");
  return box;
}

test("roles with only a schema of their own work side by side, each with its own reporting views", async () => {
  await asAdmin(
    "create role first login; create schema authorization first; grant create on database postgres to first",
    "create table public.knex_migrations as select 'another-program' as name",
    "create role second login; create schema authorization second",
  );
  const first = await expectToWork(urlWith({ username: "first" }));
  const second = await expectToWork(urlWith({ username: "second" }));
  const succeeded = [{ pipeline: "quick", state: "succeeded" }];
  expect(await first.services.db.query("select pipeline, state from reporting.runs")).toEqual(succeeded);
  expect(await second.services.db.query("select pipeline, state from reporting_runs")).toEqual(succeeded);
  expect(await asAdmin("select tablename from pg_tables where schemaname = 'public'")).toEqual([
    { tablename: "knex_migrations" },
  ]);
});

test("an installation stays where it is when its role is later given a schema", async () => {
  await asAdmin("create database settled");
  const box = await start(urlWith({ pathname: "/settled" }), []);
  const { id } = await box.trigger("quick");
  await box.services.db.query(`create schema postgres;
    drop table health, stalls; delete from knex_migrations where name = '018-health'`);
  await box.restart();
  expect((await box.run(id)).pipeline).toBe("quick");
  expect(await box.services.db.query("select from pg_tables where schemaname = 'postgres'")).toEqual([]);
});

test("PgBouncer works in session mode, and transaction mode is refused with the cause", async () => {
  await asAdmin("create database pooled");
  const port = String(await freePort());
  const target = `host=127.0.0.1 port=${servers.postgres.port} dbname=pooled user=postgres`;
  const config = join(dir, "pgbouncer.ini");
  writeFileSync(
    config,
    `[databases]\nsession = ${target} pool_mode=session\ntransaction = ${target} pool_mode=transaction
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\n`,
  );
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const pooler = spawn("pgbouncer", [config], { uid: owner.uid, gid: owner.gid, env });
  onTestFinished(async () => {
    if (pooler.kill("SIGKILL")) await once(pooler, "exit");
  });
  let output = "";
  pooler.stderr.on("data", (chunk) => (output += chunk));
  await expect.poll(() => output).toContain("process up");

  await expectToWork(urlWith({ port, pathname: "/session" }));
  const shared = urlWith({ port, pathname: "/transaction" });
  expect
    .soft(await doctor(shared))
    .toMatchObject({ state: "failed", fix: expect.stringContaining("pool_mode = session") });
  await expect(start(shared)).rejects.toThrow("pooler in transaction or statement mode");
});

test("TLS with a private CA works once the CA is given, and until then doctor names the cause", async () => {
  const tls = (search: string) => urlWith({ pathname: "/secure", search: `sslmode=verify-full${search}` });
  const openssl = (words: string) =>
    execFileSync(
      "openssl",
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes ${words}`.split(" "),
      {
        cwd: dir,
        stdio: "pipe",
      },
    );
  openssl("-subj /CN=private-ca -keyout ca.key -out ca.crt");
  openssl(
    "-subj /CN=db -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1,DNS:localhost -keyout server.key -out server.crt",
  );
  chownSync(join(dir, "server.key"), owner.uid, owner.gid);
  chmodSync(join(dir, "server.key"), 0o600);
  await asAdmin("create database secure", "alter system set ssl = on", "select pg_reload_conf()");
  await expect.poll(() => asAdmin("show ssl")).toEqual([{ ssl: "on" }]);

  expect.soft((await doctor(tls(""))).fix).toMatch(/CA that is not trusted.*sslrootcert/);
  expect((await doctor(tls(`&sslrootcert=${dir}/missing.crt`))).fix).toContain("path of that file");
  await expectToWork(tls(`&sslrootcert=${dir}/ca.crt`));
});

test("a result is held while the server is a standby, and while a synchronous standby is missing", async () => {
  await asAdmin("create database failover");
  const box = await start(urlWith({ pathname: "/failover" }));
  const slow = await beginSlow(box);
  await servers.postgres.stop();
  writeFileSync(join(dir, "standby.signal"), "");
  // It says that it is ready only once it is promoted.
  const promoted = servers.postgres.start();
  await expect
    .poll(() => asAdmin("select pg_is_in_recovery() as standby").catch(String))
    .toEqual([{ standby: true }]);
  await slow.letGo();
  await expect.poll(() => readiness(box)).toMatch(/^503 .*read-only standby/);

  await asAdmin(
    "alter system set synchronous_standby_names = 'absent'",
    "select pg_reload_conf()",
    "select pg_promote()",
  );
  await promoted;
  await expect.poll(() => readiness(box)).toMatch(/^503 .*waiting for a synchronous standby/);
  expect((await box.run(slow.id)).state).toBe("running");

  await asAdmin("alter system reset synchronous_standby_names", "select pg_reload_conf()");
  await box.finished(slow.id);
  expect((await box.tasks(slow.id)).work).toMatchObject({ state: "succeeded", attempts: 1 });
});

test("a repeated trigger is not acknowledged before a synchronous standby has its run", async () => {
  await asAdmin("create database unconfirmed");
  const box = await start(urlWith({ pathname: "/unconfirmed" }), []);
  const standbys = (names: string) =>
    asAdmin(`alter system set synchronous_standby_names = '${names}'`, "select pg_reload_conf()");
  const committing = `from pg_stat_activity join pg_locks using (pid) where wait_event = 'SyncRep' and objid = 7402002`;
  const trigger = () => box.trigger("quick", { idempotencyKey: "once" });
  await standbys("absent");
  await expect.poll(() => readiness(box)).toMatch(/synchronous standby/);

  // Ending the session, as a restart would, leaves the commit visible on this server alone.
  const first = trigger().catch(String);
  await expect.poll(() => asAdmin(`select pg_terminate_backend(pid) ${committing}`)).toHaveLength(1);
  expect(await first).toContain("cannot reach its database");
  expect(await box.runs("quick")).toHaveLength(1);
  let acknowledged = false;
  const again = trigger().finally(() => (acknowledged = true));
  await expect
    .poll(async () => acknowledged || (await asAdmin(`select ${committing}`)).length > 0)
    .toBe(true);
  const early = acknowledged;
  await standbys("");
  expect([early, (await again).id]).toEqual([false, (await box.runs("quick"))[0].id]);
});
