import { afterAll, expect, test, vi } from "vitest";
import { StallWatch } from "../../src/alerts/notices/stalls.ts";
import { checkPostgres } from "../../src/interfaces/doctor/postgres.ts";
import { slackSenders } from "../../src/interfaces/slack/sender/sender.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { startWithSlack } from "../slack/platform.ts";
import { beginSlow, otherSession, readiness, SCRIPTS } from "../support/postgres.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { textOf } from "../support/slack.ts";

const p = await startWithSlack({
  servers: true,
  roles: ["scheduler", "worker"],
  env: { SIGNALBOX_QUEUES: "default", SIGNALBOX_CONCURRENCY: "1" },
  files: {
    ...SCRIPTS,
    "pipelines/train.yml": `{ name: train, tasks: { a: { queue: gpu, script: "true" } } }`,
  },
});
const { box } = p;
const admin = await otherSession(box.env.DATABASE_URL);
afterAll(async () => {
  await admin.end();
  await p.stop();
});

const replicas = [new StallWatch(box.services, 0), new StallWatch(box.services, 0)];
let heard = 0;
/** What the admin has newly been sent, once two replicas have each looked twice. */
async function news() {
  for (const watch of [...replicas, ...replicas]) await watch.look();
  await slackSenders(box.services)[0]
    .pass(box.clock.now())
    .catch(() => {});
  const all = p.slack.messages("U0ADMIN").map(textOf);
  return all.slice(heard, (heard = all.length));
}
const doctor = async () => (await checkPostgres(box.env, []))[0];

test("tasks that wait for a busy worker raise no alarm, unless Redis takes no write", async () => {
  const slow = await beginSlow(box);
  const waiting = await box.trigger("quick");
  expect(await news()).toEqual([]);

  const probe = vi.spyOn(box.services.queue, "probe").mockRejectedValue(new Error("Redis is full."));
  expect(await news()).toEqual([expect.stringMatching(/"default" has 1 task ready. Redis is full/)]);
  expect((await fetch(`${box.url}/readyz`)).status).toBe(503);
  probe.mockRestore();
  await slow.letGo();
  await box.finished(waiting.id);
  expect(await news()).toEqual([expect.stringContaining("moving work again")]);
});

test("a queue that nobody serves is told once, not while paused, and again when it moves", async () => {
  const { id } = await box.trigger("train");
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "train" });
  expect(await news()).toEqual([]);
  await resume(box.services, SYSTEM, { kind: "pipeline", target: "train" });
  expect(await news()).toEqual([expect.stringMatching(/"gpu" has 1 task ready. No worker serves/)]);
  expect(await news()).toEqual([]);

  const worker = await startTestSignalbox({
    share: box,
    roles: ["worker"],
    env: { SIGNALBOX_QUEUES: "gpu" },
  });
  await box.finished(id);
  await worker.stop();
  expect(await news()).toEqual([expect.stringContaining("moving work again")]);
});

test("a read-only Postgres fails readiness and doctor, and one replica tells Slack without it", async () => {
  await news();
  await admin.setDefault("set default_transaction_read_only = on");
  await expect.poll(() => readiness(box)).toBe("503 Postgres is read-only.");
  expect(await doctor()).toMatchObject({ state: "failed", message: "Postgres is read-only." });
  expect(await news()).toEqual([expect.stringContaining("Postgres is read-only.")]);

  await admin.setDefault("reset all");
  await expect.poll(() => readiness(box)).toBe("200");
  expect(await news()).toEqual([expect.stringContaining("moving work again")]);
});

test("an outage straight after a restart is told by the successor", async () => {
  await news();
  replicas.splice(0, 2, new StallWatch(box.services, 0));
  await news();
  await admin.setDefault("set default_transaction_read_only = on");
  await expect.poll(() => readiness(box)).toBe("503 Postgres is read-only.");
  const told = await news();
  await admin.setDefault("reset all");
  await expect.poll(() => readiness(box)).toBe("200");
  expect(told).toEqual([expect.stringContaining("Postgres is read-only.")]);
  expect(await news()).toEqual([expect.stringContaining("moving work again")]);
});

test("readiness and doctor name the session that locks a table, or keeps the engine's lock", async () => {
  await admin.run("begin; select pg_advisory_xact_lock(7402002); savepoint s; lock tasks in share mode");
  const table = /The table tasks is locked by Postgres session \d+ \(maintenance\)/;
  await expect.poll(() => readiness(box)).toMatch(table);
  expect((await doctor()).message).toMatch(table);

  await admin.run("rollback to s");
  await expect
    .poll(() => readiness(box), { interval: 300 })
    .toMatch(/^503 The scheduler's lock .*\(maintenance\)/);
  expect((await doctor()).message).toContain("The scheduler's lock has been held");
  await admin.run("commit");
  await expect.poll(() => readiness(box)).toBe("200");
});

test("with no scheduler running, an overdue slot is told", async ({ onTestFinished }) => {
  const files = {
    "pipelines/daily.yml": `{ name: daily, schedule: "0 9 * * *", tasks: { a: { script: "true" } } }`,
  };
  const alone = await startWithSlack({ servers: true, roles: [], now: "2027-03-05T06:00:00Z", files });
  onTestFinished(() => alone.stop());
  const { services, clock } = alone.box;
  const watch = new StallWatch(services, 0);
  await watch.look();
  clock.set(new Date("2027-03-05T09:01:00Z"));
  await watch.look();
  await slackSenders(services)[0].pass(clock.now());
  expect(alone.slack.messages("U0ADMIN").map(textOf)).toEqual([
    expect.stringContaining("No process has the scheduler role"),
  ]);
});
