import { randomBytes } from "node:crypto";
import { afterAll, expect, test } from "vitest";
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
