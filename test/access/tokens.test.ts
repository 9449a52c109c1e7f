import { randomBytes } from "node:crypto";
import { afterAll, expect, test } from "vitest";
import { DAY } from "../../src/model/clock.ts";
import { SecretBox } from "../../src/platform/secrets/box.ts";
import { readSecret, writeSecret } from "../../src/platform/tables/secrets.ts";
import { files } from "../http/project.ts";
import { apiOf } from "../support/api.ts";
import { runCli } from "../support/cli.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const box = await startTestSignalbox({ files });
afterAll(() => box.stop());
const api = apiOf(box);
const cli = (line: string) => runCli({ SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token }, line);

test("a named token is shown once, stored hashed, audited by name and dead once revoked", async () => {
  const { out: token } = await cli("tokens create deploy --scopes run");
  expect((await api("POST", "/v1/pipelines/hold/runs", {}, token)).body.startedBy).toBe("token:deploy");
  const stored = await box.services.db.query(
    "select api_tokens::text from api_tokens union select audit::text from audit",
  );
  expect(JSON.stringify([stored, await cli("tokens --json")])).not.toContain(token.slice(4));
  expect((await cli("tokens")).out).toMatch(/deploy +run +\S+ \S+ +2027/);

  await cli("tokens revoke deploy");
  expect((await api("GET", "/v1/runs", undefined, token)).status).toBe(401);
  expect((await cli("tokens create Deploy")).err).toContain("Choose a new name");
  expect((await cli("audit token:deploy")).out).toMatch(/revoke-token[^]*create-token/);
});

test("a token stops working when it expires", async () => {
  const { out: token } = await cli("tokens create brief --expires 1d");
  expect((await api("GET", "/v1/runs", undefined, token)).status).toBe(200);
  await box.advance(DAY);
  expect((await api("GET", "/v1/runs", undefined, token)).status).toBe(401);
});

test("after a rotation, secrets and secret parameters open without the old key", async () => {
  await writeSecret(box.services.db, box.services.secretBox, "operator", "the-operator-token");
  const run = await box.trigger("greet", { params: { city: "Lisbon", password: "hunter2-hunter2" } });
  await box.finished(run.id);
  const key = randomBytes(32).toString("base64");
  await box.restart(() =>
    Object.assign(box.env, {
      SIGNALBOX_PREVIOUS_SECRET_KEY: box.env.SIGNALBOX_SECRET_KEY,
      SIGNALBOX_SECRET_KEY: key,
    }),
  );
  expect((await cli("rotate-key")).out).toContain("encrypted again: 2");
  const newKeyOnly = new SecretBox({ SIGNALBOX_SECRET_KEY: key });
  expect(await readSecret(box.services.db, newKeyOnly, "operator")).toBe("the-operator-token");
  expect(newKeyOnly.open((await box.run(run.id)).sealedParams!)).toContain("hunter2");
});

test("a rotation reaches rows beyond its first page", async () => {
  const { db, secretBox } = box.services;
  await db.query(
    "insert into secrets (name, sealed) select 'many-' || n, $1 from generate_series(1, 450) n",
    [secretBox.seal("the same")],
  );
  await cli("rotate-key");
  const sealed = await db.query("select distinct sealed from secrets where name like 'many-%'");
  expect(sealed.map((row) => secretBox.open(row.sealed))).toEqual(Array(450).fill("the same"));
});

test("with no token configured, an empty or made-up one opens nothing", async () => {
  await box.restart(() => (box.env.SIGNALBOX_API_TOKEN = ""));
  for (const token of ["", "undefined", "sbx_", null]) {
    expect((await api("GET", "/v1/runs", undefined, token)).status).toBe(401);
  }
});
