import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { migrations } from "../../migrations/index.ts";
import { startReplica } from "../../scripts/replica.ts";
import { startSignalbox } from "../../src/app.ts";
import { apiOf } from "../support/api.ts";
import { runCli } from "../support/cli.ts";
import { serverStorage } from "../support/database.ts";
import { startTestSignalbox, writeFiles } from "../support/signalbox.ts";

async function folder(files: Record<string, string>) {
  const dir = await mkdtemp(join(tmpdir(), "signalbox-release-"));
  onTestFinished(() => rm(dir, { recursive: true }));
  await writeFiles(dir, files);
  return dir;
}

test("replicas that start together on an empty database migrate and register once", async () => {
  const storage = await serverStorage();
  const dir = await folder({
    "pipelines/a.yml": 'name: a\nschedule: "@daily"\ntasks: { only: { script: "true" } }',
  });
  const env = { ...storage.env, PORT: "0", SIGNALBOX_DIR: dir };
  const apps = await Promise.all(
    [1, 2, 3, 4, 5].map(() => startSignalbox({ env, log: pino({ level: "error" }) })),
  );
  const [counts] = await apps[0].services.db.query(
    `select (select count(*) from knex_migrations) as migrations, (select count(*) from releases) as releases,
       (select count(*) from runs where pipeline = 'a') as runs`,
  );
  expect(counts).toEqual({ migrations: Object.keys(migrations).length, releases: 1, runs: 1 });
  await Promise.all(apps.map((app) => app.stop()));
  await storage.drop();
});

test("a start in the wrong folder removes no pipeline, and one on the wrong database says how to mend it", async () => {
  const files = { "pipelines/a.yml": 'name: a\ntasks: { only: { script: "true" } }' };
  const box = await startTestSignalbox({ servers: true, files });
  onTestFinished(() => box.stop());
  expect((await runCli({ ...box.env, SIGNALBOX_DIR: await folder({}) }, "start")).err).toContain(
    "set SIGNALBOX_DIR",
  );
  expect((await box.services.engine.catalog()).pipelines.has("a")).toBe(true);
  const mistyped = startReplica({ env: { ...box.env, DATABASE_URL: `${box.env.DATABASE_URL}_x` } });
  await expect(mistyped.ready).rejects.toThrow("createdb");
});

test("on SIGTERM a worker finishes what it has, takes nothing new, and logs only JSON", async () => {
  const pipeline = `name: long
tasks:
  first: { script: "touch begun; until test -e go; do sleep 0.05; done" }
  second: { needs: [first], script: "true" }`;
  const box = await startTestSignalbox({
    servers: true,
    now: "real",
    roles: ["scheduler"],
    files: { "pipelines/long.yml": pipeline },
  });
  onTestFinished(() => box.stop());
  const lines: string[] = [];
  const worker = startReplica({
    env: { ...box.env, SIGNALBOX_DRAIN: "1m" },
    role: "worker",
    onLine: (line) => lines.push(line),
  });
  await worker.ready;
  const run = await box.trigger("long");
  await expect.poll(() => existsSync(join(box.dir, "begun"))).toBe(true);

  worker.signal("SIGHUP");
  await expect.poll(() => lines.join()).toContain("Reloaded");
  worker.signal("SIGTERM");
  await expect.poll(() => lines.join()).toContain("Draining");
  await writeFiles(box.dir, { go: "" });
  expect(await worker.exited).toBe(0);
  expect(await box.tasks(run.id)).toMatchObject({
    first: { state: "succeeded", attempts: 1 },
    second: { state: "queued", attempts: 0 },
  });
  expect(lines.map((line) => JSON.parse(line).msg)).toContain("Stopped");
});

const release = (version: number) => ({
  "pipelines/code.ts": `import { pipeline } from "signalbox";
    const pause = () => new Promise((resolve) => setTimeout(resolve, 150));
    export default pipeline({ name: "code" }, ({ task }) => {
      const first = task("first", async () => (await pause(), ${version}));
      const second = task("second", { inputs: { first } }, async ({ inputs }) => (await pause(), inputs.first));
      ${version === 2 ? 'task("third", { needs: [second] }, pause);' : ""}
    });`,
  "pipelines/shell.yml": `name: shell
tasks:
  ${version === 1 ? "old" : "new"}: { script: "sleep 0.2" }
  last: { needs: [${version === 1 ? "old" : "new"}], script: "true" }`,
});

test("a rolling restart onto changed definitions, under load, fails no run and loses no attempt", async () => {
  const storage = await serverStorage();
  const token = "a-token-for-this-test";
  const env = { ...storage.env, PATH: process.env.PATH, SIGNALBOX_API_TOKEN: token };
  const start = async (dir: string) => {
    const replica = startReplica({ env: { ...env, SIGNALBOX_DIR: dir } });
    onTestFinished(() => replica.signal("SIGKILL"));
    return { ...replica, api: apiOf({ url: await replica.ready, token }) };
  };
  onTestFinished(() => storage.drop());
  const first = await folder(release(1));
  const replicas = await Promise.all([start(first), start(first)]);
  const second = await folder(release(2));

  // As behind a load balancer: a replica is taken out of the list, then stopped.
  const serving = new Set(replicas);
  const replies: Promise<{ status: number }>[] = [];
  const load = setInterval(() => {
    const { api } = [...serving][replies.length % serving.size];
    replies.push(api("POST", `/v1/pipelines/${replies.length % 3 ? "code" : "shell"}/runs`));
  }, 100);
  for (const old of replicas) {
    await sleep(700);
    serving.delete(old);
    await Promise.all(replies);
    expect(await old.end("SIGTERM")).toBe(0);
    serving.add(await start(second));
  }
  await sleep(700);
  clearInterval(load);

  expect((await Promise.all(replies)).filter(({ status }) => status !== 200)).toEqual([]);
  const [{ api }] = serving;
  const runs = async () => (await api("GET", "/v1/runs?limit=1000")).body.runs;
  await expect
    .poll(async () => (await runs()).filter((run) => !run.finishedAt), { interval: 200 })
    .toEqual([]);
  const details = await Promise.all(
    (await runs()).map(async ({ id }) => (await api("GET", `/v1/runs/${id}`)).body),
  );
  expect(details).toHaveLength(replies.length);
  expect(
    details.filter((run) => run.state !== "succeeded" || run.tasks.some((task) => task.attempts !== 1)),
  ).toEqual([]);
  const shapes = new Set(details.map((run) => run.tasks.map((task) => task.name).join(" ")));
  expect(shapes).toEqual(new Set(["first second", "first second third", "new last", "old last"]));
}, 120_000);
