import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startProxy } from "../../chaos/proxy.ts";
import { startReplica } from "../../scripts/replica.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { postEvent } from "../../src/operations/runs/trigger.ts";
import { Lease } from "../../src/scheduler/index.ts";
import { emptyRedis } from "../support/database.ts";
import { startTestSignalbox, type TestOptions, writeFiles } from "../support/signalbox.ts";

const files = {
  "signalbox.yml": "pools: { single: 1 }",
  "pipelines/all.yml": `
name: pooled
tasks:
  work:
    script: echo "$SIGNALBOX_RUN_ID.$SIGNALBOX_ATTEMPT" >> began; while test -e hold; do sleep 0.05; done
    pool: single
    retries: 1
    retryDelay: 100ms
---
name: a
period: day
start: 2027-01-22
tasks: { wait: { event: a } }
---
name: b
period: day
start: 2027-01-22
tasks: { wait: { event: b } }
---
name: joined
after: [a, b]
start: 2027-01-22
tasks: { work: { script: echo "$SIGNALBOX_DATE" >> began } }`,
};

async function start(options: TestOptions) {
  const own = options.share ? {} : { files, now: "real", env: { SIGNALBOX_LEASE: "3s" } };
  const box = await startTestSignalbox({ servers: true, ...own, ...options });
  onTestFinished(() => box.stop());
  const began = join(box.dir, "began");
  return Object.assign(box, {
    began: () => (existsSync(began) ? readFileSync(began, "utf8").trim().split("\n") : []),
  });
}

test("a worker killed in mid-task gives up its pool place after the lease, and the retry policy applies", async () => {
  const box = await start({ roles: ["scheduler"] });
  await writeFiles(box.dir, { hold: "" });
  const worker = startReplica({ env: box.env, role: "worker" });
  await worker.ready;
  const [first, second] = [await box.trigger("pooled"), await box.trigger("pooled")];
  await expect.poll(box.began).toEqual([`${first.id}.1`]);
  await worker.end("SIGKILL");
  await writeFiles(box.dir, { hold: null });

  await start({ share: box, roles: ["worker"] });
  for (const { id } of [first, second]) expect((await box.finished(id)).state).toBe("succeeded");
  expect(box.began().sort()).toEqual([`${first.id}.1`, `${first.id}.2`, `${second.id}.1`].sort());
  expect(await box.services.db.query("select kind from failed_attempts")).toEqual([{ kind: "lost" }]);
});

test("so does a worker that dies between claiming a task and starting it", async () => {
  const box = await start({ roles: ["scheduler"] });
  const [first, second] = [await box.trigger("pooled"), await box.trigger("pooled")];
  const { work } = await box.tasks(first.id);
  await new Lease(box.services.engine, work, "a dead worker").claim(() => true);

  await start({ share: box, roles: ["worker"] });
  for (const { id } of [first, second]) expect((await box.finished(id)).state).toBe("succeeded");
  expect(box.began().sort()).toEqual([`${first.id}.2`, `${second.id}.1`].sort());
});

test.each(["never reached Redis", "was emptied from Redis"])(
  "a task that %s is queued again and runs once",
  async (fate) => {
    const proxy = await startProxy(process.env.TEST_REDIS_URL!);
    onTestFinished(() => proxy.close());
    const box = await start({ roles: ["slack"] });
    const api = await start({ share: box, roles: ["slack"], env: { REDIS_URL: proxy.url } });
    if (fate === "never reached Redis") proxy.refuse();
    const run = await api.trigger("pooled");
    await api.app.stop();
    if (fate === "was emptied from Redis") await emptyRedis(box.env);
    expect(await box.services.queue.size("default")).toBe(0);

    await Promise.all([start({ share: box }), start({ share: box })]);
    expect((await box.finished(run.id)).state).toBe("succeeded");
    expect(box.began()).toEqual([`${run.id}.1`]);
  },
);

test("a join starts once when its parents end together on two replicas, and never on one parent's event twice", async () => {
  const box = await start({ now: "2027-01-31T12:00:00Z" });
  const other = await start({ share: box });
  const post = (on: typeof box, name: string, date: string) =>
    postEvent(on.services, SYSTEM, { name, id: date, at: new Date(`${date}T06:00Z`) });
  const dates = Array.from({ length: 9 }, (_, index) => `2027-01-${22 + index}`);
  await box.settle();
  for (const date of dates)
    await Promise.all([post(box, "a", date), post(other, "a", date), post(other, "b", date)]);
  await Promise.all([post(box, "a", "2027-01-31"), post(other, "a", "2027-01-31")]);
  await expect
    .poll(async () => (await box.runs("a")).filter(({ state }) => state === "succeeded"))
    .toHaveLength(10);
  await box.settle();
  await expect.poll(() => box.began().sort()).toEqual(dates);
  expect((await box.runs("joined")).find(({ date }) => date === "2027-01-31")!.state).toBe("waiting");
});
