import { randomBytes } from "node:crypto";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { startSignalbox } from "../../src/app.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { writeSecret } from "../../src/platform/tables/secrets.ts";
import { SecretBox } from "../../src/platform/secrets/box.ts";
import { apiOf } from "../support/api.ts";
import { runCli } from "../support/cli.ts";
import { startTestSignalbox, type TestOptions } from "../support/signalbox.ts";

async function start(options: TestOptions) {
  const box = await startTestSignalbox({ servers: true, ...options });
  onTestFinished(() => box.stop());
  return box;
}

const needy = `
name: needy
tasks:
  variable: { script: "true", env: { TOKEN: { env: NEW_TOKEN } } }
  file: { script: "true", env: { TOKEN: { file: token.txt } } }`;

test("a worker leaves to another the tasks whose script, connection, job type, variable or file it lacks", async () => {
  const old = await start({ files: { "pipelines/needy.yml": needy } });
  const upgraded = await start({
    share: old,
    env: { NEW_TOKEN: "a-new-token", SIGNALBOX_RELEASE: "2" },
    files: {
      "signalbox.yml": `connections: { own: { type: http, url: "${old.url}" } }`,
      "token.txt": "a-token-in-a-file",
      "new.sh": "true",
      "pipelines/needy.yml": needy,
      "pipelines/type.ts": `import { defineJobType, z } from "signalbox";
        export default defineJobType({ name: "fresh", schema: z.any(), start: async () => ({ state: "succeeded" }) });`,
      "pipelines/new.yml": `
name: new
tasks:
  script: { script: ./new.sh }
  call: { http: { connection: own, url: /healthz } }
  custom: { fresh: {} }`,
    },
  });
  const ids: number[] = [];
  for (let round = 0; round < 6; round++)
    for (const name of ["new", "needy"]) ids.push((await upgraded.trigger(name)).id);
  for (const id of ids) {
    await upgraded.finished(id);
    for (const task of Object.values(await upgraded.tasks(id)))
      expect(task).toMatchObject({ state: "succeeded", attempts: 1, error: null });
  }
});

test("while the able worker is away a task waits and says why, and after ten minutes it fails with the cause", async () => {
  const box = await start({ files: { "pipelines/needy.yml": needy } });
  await (await start({ share: box, env: { NEW_TOKEN: "a-new-token" } })).app.stop();
  const { id } = await box.trigger("needy");
  const why = async () => JSON.stringify((await apiOf(box)("GET", `/v1/runs/${id}/why`)).body);
  await expect
    .poll(why)
    .toMatch(/file waits for a worker that can run it.*token.txt.*variable waits.*NEW_TOKEN/);

  await box.edit({ "token.txt": "a-token-in-a-file" });
  await expect.poll(async () => (await box.tasks(id)).file.state).toBe("succeeded");
  await expect.poll(why).toContain("NEW_TOKEN");
  expect((await box.tasks(id)).variable.state).toBe("queued");
  await box.advance(11 * MINUTE);
  expect((await box.finished(id)).state).toBe("failed");
  expect((await box.tasks(id)).variable.error).toContain("NEW_TOKEN is not set");
});

const newKey = () => randomBytes(32).toString("base64");
const keys = (current?: string, previous?: string) => ({
  SIGNALBOX_SECRET_KEY: current,
  SIGNALBOX_PREVIOUS_SECRET_KEY: previous,
});

test("a process starts only if it has every key in use, all through a rotation, or is told that one is lost", async () => {
  const [old, fresh] = [newKey(), newKey()];
  const box = await start({ env: keys(old), roles: [] });
  const join = (env) => start({ share: box, env, roles: [] }).then(({ url }) => ({ url }));
  await expect(join(keys(fresh))).rejects.toThrow("SIGNALBOX_SECRET_KEY is not the key");
  await expect(join(keys())).rejects.toThrow("SIGNALBOX_SECRET_KEY is not set");
  await join(keys(old, fresh));
  const rotating = await join(keys(fresh, old));
  for (const key of [old, fresh]) await expect(join(keys(key))).rejects.toThrow("is not the key");
  await runCli({ SIGNALBOX_URL: rotating.url, SIGNALBOX_API_TOKEN: box.token }, "rotate-key");
  await join(keys(fresh));
  await expect(join(keys(old))).rejects.toThrow("is not the key");

  const replacement = keys(newKey());
  const log = pino({ level: "error" });
  await (
    await startSignalbox({ env: { ...box.env, ...replacement }, roles: [], log, forgetOtherKeys: true })
  ).stop();
  await join(replacement);
});

test("rotate-key names what it cannot open, and encrypts the rest", async () => {
  const box = await start({ roles: [] });
  await writeSecret(box.services.db, new SecretBox(keys(newKey())), "a-stray", "one");
  await writeSecret(box.services.db, box.services.secretBox, "warehouse", "two");
  const { out, code } = await runCli(
    { SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token },
    "rotate-key",
  );
  expect(out).toContain("Secrets encrypted again: 1.");
  expect(out).toContain('secrets.sealed {"name":"a-stray"}');
  expect(out).not.toContain("can now be removed");
  expect(code).toBe(1);
});
