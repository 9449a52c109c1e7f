import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { startReplica } from "../../scripts/replica.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox, type TestOptions, writeFiles } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";

const held = "echo begun; until test -e go; do sleep 0.05; done; echo ended";
const files = {
  "pipelines/all.yml": `
name: long
tasks: { only: { script: "${held}" } }
---
name: slow
tasks: { only: { script: "${held}", timeout: 1h } }
---
name: quick
tasks: { only: { script: "true" } }
---
name: secret
tasks:
  only:
    script: echo "$TOKEN $REAL" >> seen; cat seen
    env: { TOKEN: { env: WAREHOUSE_TOKEN }, REAL: { env: REAL_TOKEN } }`,
  "pipelines/code.ts": `import { pipeline } from "signalbox";
    export default pipeline({ name: "code" }, ({ task }) => {
      task("only", ({ log }) => (log(process.env.WAREHOUSE_TOKEN), process.env.WAREHOUSE_TOKEN.length));
    });`,
};

async function start(options: TestOptions) {
  const box = await startTestSignalbox({ servers: true, ...(!options.share && { files }), ...options });
  onTestFinished(() => box.stop());
  return Object.assign(box, {
    async running(pipeline: string) {
      const { id } = await box.trigger(pipeline);
      await expect.poll(async () => (await box.tasks(id)).only.state).toBe("running");
      return id;
    },
    logOf: async (id: number) => JSON.stringify((await apiOf(box)("GET", `/v1/runs/${id}/logs`)).body),
  });
}

const isOpen = (url: string) =>
  fetch(`${url}/healthz`).then(
    () => true,
    () => false,
  );

test("a draining process leaves its port and Slack to its successor, and its tasks go on", async () => {
  const slack = await startSlack();
  onTestFinished(() => slack.close());
  const old = await start({ env: { ...slack.env, SIGNALBOX_DRAIN: undefined, SIGNALBOX_LEASE: "4s" } });
  onTestFinished(() => writeFiles(old.dir, { go: "" }));
  await slack.connected();
  const [kept, cancelled] = [await old.running("long"), await old.running("long")];
  const stopped = old.app.stop();
  await expect.poll(() => isOpen(old.url)).toBe(false);
  await expect.poll(() => slack.openSockets()).toBe(0);

  const next = await start({ share: old, env: { PORT: new URL(old.url).port } });
  expect((await next.finished((await next.trigger("quick")).id)).state).toBe("succeeded");
  await apiOf(next)("POST", `/v1/runs/${cancelled}/cancel`, {});
  expect((await next.finished(cancelled)).state).toBe("cancelled");
  const leaseOf = () => next.services.db.query("select lease_until from tasks where run_id = $1", [kept]);
  const lease = await leaseOf();
  await expect.poll(leaseOf).not.toEqual(lease);

  await writeFiles(old.dir, { go: "" });
  await stopped;
  expect((await next.tasks(kept)).only).toMatchObject({ state: "succeeded", attempts: 1 });
  expect(await next.logOf(kept)).toMatch(/begun.*ended/);
});

test("a draining process times out its own tasks when no scheduler is left", async () => {
  const box = await start({ env: { SIGNALBOX_DRAIN: undefined } });
  onTestFinished(() => writeFiles(box.dir, { go: "" }));
  const id = await box.running("slow");
  const restarted = box.restart();
  await expect.poll(() => isOpen(box.url)).toBe(false);
  box.clock.set(new Date("2027-02-01T02:00:00Z"));
  await restarted;
  expect((await box.tasks(id)).only).toMatchObject({ state: "failed", error: "Timed out after 1 h." });
});

test("SIGHUP gives tasks the secrets in .env, old and new are masked, and a second SIGTERM ends a drain", async () => {
  const box = await start({ now: "real", roles: ["scheduler"] });
  const lines: string[] = [];
  await writeFiles(box.dir, { ".env": "WAREHOUSE_TOKEN=first-value-1\nREAL_TOKEN=from-the-file" });
  const env = { ...box.env, REAL_TOKEN: "from-outside", SIGNALBOX_DRAIN: undefined };
  const worker = startReplica({ env, role: "worker", onLine: (line) => lines.push(line) });
  onTestFinished(() => worker.signal("SIGKILL"));
  await worker.ready;
  for (const name of ["secret", "code"]) await box.finished((await box.trigger(name)).id);

  await writeFiles(box.dir, {
    ".env": "WAREHOUSE_TOKEN=second-value-2\nREAL_TOKEN=changed\nSIGNALBOX_LEASE=9s",
  });
  worker.signal("SIGHUP");
  await expect.poll(() => lines.join()).toContain("Reloaded");
  const { id } = await box.finished((await box.trigger("secret")).id);
  expect(readFileSync(join(box.dir, "seen"), "utf8")).toBe(
    "first-value-1 from-outside\nsecond-value-2 from-outside\n",
  );
  const code = await box.finished((await box.trigger("code")).id);
  expect((await box.tasks(code.id)).only.output).toBe("second-value-2".length);
  for (const log of [await box.logOf(id), await box.logOf(code.id)]) {
    expect(log).toContain("[redacted]");
    expect(log).not.toContain("-value-");
  }
  expect(lines.join()).toContain("SIGNALBOX_LEASE in .env takes a restart");

  await box.running("long");
  worker.signal("SIGTERM");
  await expect.poll(() => lines.join()).toContain("Draining");
  const again = setInterval(() => worker.signal("SIGTERM"), 200);
  onTestFinished(() => clearInterval(again));
  expect(await worker.exited).toBe(1);
});

test.each(["full", "closed"])(
  "a worker whose standard output is %s does its work, and stops cleanly",
  async (kind) => {
    const box = await start({ now: "real", roles: ["scheduler"] });
    const main = join(import.meta.dirname, "../../src/main.ts");
    const output = kind === "full" ? openSync("/dev/full", "w") : "pipe";
    const worker = spawn(process.execPath, ["--import", "tsx", main, "start", "--role", "worker"], {
      env: box.env,
      stdio: ["ignore", output, output],
    });
    onTestFinished(() => void worker.kill("SIGKILL"));
    for (const pipe of [worker.stdout, worker.stderr]) pipe?.destroy();
    const exited = once(worker, "exit");
    const { id } = await box.trigger("quick");
    const ended = await Promise.race([box.finished(id), exited]);
    expect(ended).toMatchObject({ state: "succeeded" });
    worker.kill("SIGTERM");
    expect(await exited).toEqual([0, null]);
  },
);

test("a log that nobody reads holds a megabyte at most, and later says how much it left out", async () => {
  const { openLog } = await import("../../src/platform/log.ts");
  const lines: string[] = [];
  const output = new Writable({ write: (line, _encoding, done) => (lines.push(String(line)), done()) });
  const log = openLog({}, output);
  output.cork();
  for (let count = 0; count < 5000; count++) log.info("x".repeat(1000));
  expect(output.writableLength).toBeLessThan(1_100_000);
  output.uncork();
  await expect.poll(() => output.writableLength).toBe(0);
  const kept = lines.filter((line) => line.includes("xxx")).length;
  await expect.poll(() => JSON.parse(lines.at(-1)!)).toMatchObject({ lost: 5000 - kept });
});
