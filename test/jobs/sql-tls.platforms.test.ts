import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { pino } from "pino";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { startMariaDb } from "../../scripts/platforms/mariadb.ts";
import { type Servers, startServers } from "../../scripts/servers.ts";
import { sqlJob } from "../../src/execution/jobs/sql/sql.ts";
import { checkPostgres } from "../../src/interfaces/doctor/postgres.ts";
import { useNetworkSettings } from "../../src/platform/network/outbound.ts";
import { connectPostgres } from "../../src/platform/storage/postgres.ts";

const dir = mkdtempSync(join(tmpdir(), "signalbox-tls-"));
const [certFile, keyFile] = [join(dir, "server.crt"), join(dir, "server.key")];
let ca: string;
let mariadb: Awaited<ReturnType<typeof startMariaDb>>;
let servers: Servers;

beforeAll(async () => {
  const request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost".split(" ");
  execFileSync("openssl", [...request, "-out", certFile, "-keyout", keyFile], { stdio: "ignore" });
  chmodSync(dir, 0o755);
  ca = readFileSync(certFile, "utf8");
  [mariadb, servers] = await Promise.all([
    startMariaDb([`--ssl-cert=${certFile}`, `--ssl-key=${keyFile}`]),
    startServers(),
  ]);
  // Postgres wants the key to be its own user's, so it writes its own copy.
  const admin = new pg.Client(servers.databaseUrl);
  await admin.connect();
  const { rows } = await admin.query("show data_directory");
  for (const [name, file] of Object.entries({ "server.crt": certFile, "server.key": keyFile })) {
    const lines = admin.escapeLiteral(readFileSync(file, "utf8"));
    await admin.query(
      `copy (select string_to_table(${lines}, E'\\n')) to '${rows[0].data_directory}/${name}'`,
    );
    chmodSync(join(rows[0].data_directory, name), 0o600);
  }
  await admin.query("alter system set ssl = on");
  await admin.query("select pg_reload_conf()");
  await vi.waitUntil(async () => (await admin.query("show ssl")).rows[0].ssl === "on", 20_000);
  await admin.end();
}, 180_000);
afterAll(async () => {
  await Promise.all([mariadb.stop(), servers.stop()]);
  rmSync(dir, { recursive: true });
});

const ENCRYPTED = {
  postgres: "select ssl::int as yes from pg_stat_ssl where pid = pg_backend_pid()",
  mysql:
    "select variable_value <> '' as yes from information_schema.session_status where variable_name = 'ssl_cipher'",
};
const urlOf = (type: string, search: string, host = "localhost") =>
  `${(type === "mysql" ? mariadb.url : servers.databaseUrl).replace("127.0.0.1", host)}?${search.replace("CA_FILE", certFile)}`;

async function sessionOf(type: keyof typeof ENCRYPTED, url: string, ssl: unknown): Promise<string> {
  const context = {
    settings: { query: ENCRYPTED[type] },
    connection: async () => ({ type, url, ssl }),
    signal: new AbortController().signal,
    log: () => {},
  };
  return sqlJob.start(context as never).then(
    (outcome: any) => outcome.error ?? (outcome.output[0].yes ? "encrypted" : "plain"),
    (error) => error.message,
  );
}

test.each([
  ["mysql", "", undefined, "plain"],
  ["mysql", "ssl-mode=DISABLED", undefined, "plain"],
  ["mysql", "ssl-mode=REQUIRED", undefined, "encrypted"],
  ["mysql", "sslMode=preferred", undefined, "encrypted"],
  ["mysql", "useSSL=true", undefined, "encrypted"],
  ["mysql", "ssl-mode=VERIFY_CA", undefined, "self-signed"],
  ["mysql", "ssl-mode=REQUIRED", true, "self-signed"],
  ["mysql", "ssl-mode=VERIFY_IDENTITY", "ca", "encrypted"],
  ["mysql", "ssl-mode=VERIFY_CA&ssl-ca=CA_FILE", undefined, "encrypted"],
  ["mysql", "ssl-mode=REQUIERD", undefined, "not a TLS mode"],
  ["mysql", "ssl-mode=REQUIRED", false, "disagree"],
  ["postgres", "", undefined, "plain"],
  ["postgres", "sslmode=require", "ca", "encrypted"],
  ["postgres", "sslmode=verify-full", "ca", "encrypted"],
  ["postgres", "ssl=true", "ca", "encrypted"],
  ["postgres", "sslmode=require", undefined, "self-signed"],
  ["postgres", "sslmode=no-verify", undefined, "encrypted"],
  ["postgres", "sslmode=no-verify", true, "self-signed"],
  ["postgres", "sslmode=verify-full&sslrootcert=CA_FILE", undefined, "encrypted"],
  ["postgres", "sslmode=disable", "ca", "disagree"],
] as const)("%s with ?%s and ssl: %s gives: %s", async (type, search, ssl, expected) => {
  expect(await sessionOf(type, urlOf(type, search), ssl === "ca" ? { ca } : ssl)).toContain(expected);
});

test("only verify-ca takes a certificate that names another host", async () => {
  const at = (mode: string) =>
    sessionOf("postgres", urlOf("postgres", `sslmode=${mode}`, "127.0.0.1"), { ca });
  expect(await at("verify-ca")).toBe("encrypted");
  expect(await at("verify-full")).toContain("does not match");
});

test("DATABASE_URL honours its mode and its CA together", async () => {
  const url = urlOf("postgres", "sslmode=verify-full&sslrootcert=CA_FILE");
  const db = connectPostgres(url, pino({ enabled: false }));
  expect(await db.query(ENCRYPTED.postgres).finally(() => db.close())).toEqual([{ yes: 1 }]);
});

test("SIGNALBOX_CA_FILE serves sql connections and DATABASE_URL, and host names are still checked", async () => {
  const [postgres, mysql] = [
    urlOf("postgres", "sslmode=verify-full"),
    urlOf("mysql", "ssl-mode=VERIFY_IDENTITY"),
  ];
  const doctor = async () => (await checkPostgres({ DATABASE_URL: postgres }, []))[0];
  expect(await doctor()).toMatchObject({
    state: "failed",
    message: expect.stringContaining("SIGNALBOX_CA_FILE"),
  });
  onTestFinished(() => useNetworkSettings({}));
  useNetworkSettings({ SIGNALBOX_CA_FILE: certFile });
  expect(await doctor()).toMatchObject({ state: "ok" });
  expect(await sessionOf("postgres", postgres, undefined)).toBe("encrypted");
  expect(await sessionOf("mysql", mysql, undefined)).toBe("encrypted");
  expect(await sessionOf("postgres", postgres.replace("localhost", "127.0.0.1"), undefined)).toMatch(
    /does not match/,
  );
});
