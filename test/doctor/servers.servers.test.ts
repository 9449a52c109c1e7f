import { randomBytes } from "node:crypto";
import { afterAll, expect, test } from "vitest";
import { freePort } from "../../scripts/servers.ts";
import { examine } from "../../src/launch/doctor.ts";
import { checkPostgres } from "../../src/interfaces/doctor/postgres.ts";
import { checkRedis } from "../../src/interfaces/doctor/redis.ts";
import { writeSecret } from "../../src/platform/tables/secrets.ts";
import { serverStorage } from "../support/database.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const box = await startTestSignalbox({ servers: true });
afterAll(() => box.stop());
const postgres = async (env = {}, queues = ["default"]) =>
  Object.fromEntries(
    (await checkPostgres({ ...box.env, ...env }, queues)).map((finding) => [finding.check, finding]),
  );

test("running servers pass, and a queue that nobody serves is named", async () => {
  expect(await checkRedis(box.env)).toMatchObject({ state: "ok" });
  expect(await postgres()).toMatchObject({
    Schema: { message: "It is up to date." },
    Workers: { state: "ok" },
  });
  expect((await postgres({}, ["gpu"])).Workers.fix).toContain("--queues gpu");
});

test("an empty database is left empty, and one that does not exist is told apart", async () => {
  const empty = await serverStorage();
  for (const _again of [1, 2]) expect((await postgres(empty.env)).Schema.message).toContain("will apply");
  await empty.drop();
  expect((await postgres(empty.env)).Postgres.fix).toContain("createdb");
});

test("a server that does not answer is a failure only once one has been started", async () => {
  const empty = await serverStorage();
  const failures = async (env) =>
    (await examine({ ...box.env, ...env }, box.services.project))
      .filter(({ state }) => state === "failed")
      .map(({ check }) => check);
  const SIGNALBOX_URL = `http://127.0.0.1:${await freePort()}`;
  expect(await failures({ ...empty.env, SIGNALBOX_URL, SIGNALBOX_PUBLIC_URL: SIGNALBOX_URL })).toEqual([]);
  expect(await failures({ ...empty.env, SIGNALBOX_URL: "no address" })).toEqual(["SIGNALBOX_URL"]);
  expect(await failures({ SIGNALBOX_URL })).toEqual(["SIGNALBOX_URL"]);
  await empty.drop();
});

test("a key that cannot open the stored secrets is caught, and so is a rotation left half done", async () => {
  await writeSecret(box.services.db, box.services.secretBox, "operator", "its-token");
  const changed = { SIGNALBOX_SECRET_KEY: randomBytes(32).toString("base64") };
  expect((await postgres(changed))["Stored secrets"].state).toBe("failed");
  const halfWay = await postgres({ ...changed, SIGNALBOX_PREVIOUS_SECRET_KEY: box.env.SIGNALBOX_SECRET_KEY });
  expect(halfWay["Stored secrets"]).toMatchObject({
    state: "warning",
    fix: expect.stringContaining("rotate-key"),
  });
});
