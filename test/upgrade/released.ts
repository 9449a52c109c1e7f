import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { brotliDecompressSync } from "node:zlib";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";
import { postgresProgram } from "../../scripts/servers.ts";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { readSecret } from "../../src/platform/tables/secrets.ts";
import { apiOf } from "../support/api.ts";
import { serverStorage, type TestStorage } from "../support/database.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { startSlack, type TestSlack, textOf } from "../support/slack.ts";

// The fixtures were recorded with the release that made them, and must never be made again with a later one. That
// release ran their project for five hours, and left: its database, what it had posted in the Slack sandbox, and what
// its API answered at the end. Their keys and tokens open nothing else.

const FIXTURES = join(import.meta.dirname, "fixtures/format-1");
const unpacked = async (name: string) => brotliDecompressSync(await readFile(join(FIXTURES, name)));

export const OPEN = {
  async postgres(): Promise<TestStorage> {
    const storage = await serverStorage();
    const flags = ["--no-owner", "--no-privileges", "--single-transaction", "--dbname"];
    await execa(postgresProgram("pg_restore"), [
      ...flags,
      storage.env.DATABASE_URL,
      join(FIXTURES, "postgres.dump"),
    ]);
    return storage;
  },
  async embedded(): Promise<TestStorage> {
    const embeddedDir = await mkdtemp(join(tmpdir(), "signalbox-released-"));
    await execa("tar", ["-x", "-f", "-", "-C", embeddedDir], { input: await unpacked("embedded.tar.br") });
    return { env: {}, embeddedDir, drop: () => rm(embeddedDir, { recursive: true, force: true }) };
  },
};

/** Opens what release 0.1.0 stored, and lives on in it. The tests follow one another. */
export function testReleased(kind: keyof typeof OPEN) {
  let box: TestSignalbox;
  let slack: TestSlack;
  let recorded;
  let keptDir: string;
  const api = async (method, path, body?, token?) => apiOf(box)(method, path, body, token);
  const latest = async (pipeline) =>
    (await box.runs(pipeline)).findLast(({ state }) => state !== "scheduled")!;

  beforeAll(async () => {
    recorded = JSON.parse(await readFile(join(FIXTURES, `${kind}.json`), "utf8"));
    keptDir = await mkdtemp(join(tmpdir(), "signalbox-released-slack-"));
    await writeFile(join(keptDir, "slack"), await unpacked(`${kind}.slack.br`));
    slack = await startSlack({
      keepIn: join(keptDir, "slack"),
      clock: { now: () => box?.clock.now() ?? new Date(recorded.now) },
    });
    const files = {};
    for (const name of ["signalbox.yml", "pipelines/all.yml"])
      files[name] = await readFile(join(FIXTURES, "project", name), "utf8");
    const env = { ...slack.env, SIGNALBOX_SECRET_KEY: recorded.key };
    const options = { storage: await OPEN[kind](), now: recorded.now, files };
    // That release kept no record of its key, so the very first start has only the stored secrets to go by.
    if (kind === "postgres")
      await expect(startTestSignalbox(options).then((wrong) => wrong.app.stop())).rejects.toThrow(
        "SIGNALBOX_SECRET_KEY is not the key",
      );
    box = await startTestSignalbox({ ...options, env });
    await slack.connected();
    await box.tick();
    await box.settle();
  });
  afterAll(async () => {
    await box.stop();
    await slack.close();
    await rm(keptDir, { recursive: true });
  });

  test("the API answers as it did, for every run, log, pause, market, incident, subscription and token", async () => {
    for (const [path, reply] of Object.entries(recorded.replies))
      expect({ [path]: (await api("GET", path)).body }).toMatchObject({ [path]: reply });
    const counts =
      "select (select count(*) from market_trips) as trips, (select count(*) from market_events) as events";
    expect(await box.services.db.query(counts)).toEqual([recorded.counts]);
  });

  test("nothing is announced again", () => {
    expect(slack.callsTo("chat.postMessage")).toEqual([]);
    expect(slack.pings).toEqual([]);
  });

  test("secrets open, a token works and a revoked one does not", async () => {
    expect((await api("POST", "/v1/secrets/rotate", {})).status).toBe(200);
    expect(await readSecret(box.services.db, box.services.secretBox, "warehouse")).toBe(
      "recorded-stored-secret",
    );
    expect((await api("GET", "/v1/runs", undefined, recorded.token)).status).toBe(200);
    expect((await api("GET", "/v1/runs", undefined, recorded.revoked)).status).toBe(401);
  });

  test("a run that waited for an event goes on, with its secret parameter", async () => {
    await api("POST", "/v1/events", { name: "partner-file", id: "1" }, recorded.token);
    expect((await box.finished((await latest("partner-import")).id)).state).toBe("succeeded");
  });

  test("an approval that was asked for is answered by its old button", async () => {
    await slack.as("U0ANA").click(await slack.message("C0DATA", /Send the invoices/), "Approve");
    expect((await box.finished((await latest("invoices")).id)).state).toBe("succeeded");
  });

  test("the open incident's old button mends it, its message is edited, and the blocked run goes on", async () => {
    const alert = await slack.message("C0ALERTS", /ingest\* failed/);
    const owner = slack.as("U0OWNER", "C0ALERTS");
    await owner.click(alert, "Rerun");
    expect((await box.finished((await latest("report")).id)).state).toBe("succeeded");
    await box.settle();
    expect((await api("GET", "/v1/incidents/1")).body).toMatchObject({ state: "resolved" });
    await expect.poll(() => textOf(alert)).toMatch(/✅|white_check_mark/);
    const mended = (await box.runs("ingest")).find(({ slot }) => slot!.getUTCHours() === 23)!;
    expect((await box.tasks(mended.id)).load.output).toBe(42);
  });

  test("pauses hold until they are ended, and the market then syncs with its stored credentials", async () => {
    const operator = await startSampleOperator({ now: () => box.clock.now(), tripsPerHour: 10 });
    // The recorded feed's port may be taken, so the market and its credentials move to this one's.
    await box.services.db.query("update secrets set name = $1 where name like 'mds:%'", [
      `mds:acme:${operator.origin}`,
    ]);
    await box.services.db.query("update markets set mds_url = $1", [operator.cityUrl("Louisville")]);
    await box.liveUntil("2027-03-05T03:01:00Z");
    expect(operator.requests).toEqual([]);
    expect((await box.runs("clean-up")).filter(({ startedAt }) => startedAt)).toEqual([]);
    await api("POST", "/v1/pauses/resume", { kind: "team", target: "housekeeping" });
    await api("POST", "/v1/markets/acme-louisville/resume", {});
    await box.liveUntil("2027-03-05T03:06:00Z");
    await operator.close();
    expect((await latest("clean-up")).state).toBe("succeeded");
    expect((await latest("mds-sync")).state).toBe("succeeded");
  });

  test("the next runs follow today's rules for quarters and for a parent's days off", async () => {
    expect((await box.runs("quarter-close")).map(({ slotKey }) => slotKey)).toEqual(["Q2027-04"]);
    expect((await box.runs("price-model")).map(({ date }) => date)).toEqual(["2027-03-05", "2027-03-08"]);
  });
}
