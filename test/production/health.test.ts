import { expect, test } from "vitest";
import { apiOf } from "../support/api.ts";
import { runCli } from "../support/cli.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";

test("a dead Slack socket fails /readyz until it is back, while /healthz stays up and shows it", async () => {
  const slack = await startSlack();
  const box = await startTestSignalbox({ env: slack.env });
  const get = (path: string) => apiOf(box)("GET", path, undefined, null);
  const readiness = async () => (await get("/readyz")).status;
  await expect.poll(readiness).toBe(200);

  slack.faults.inject("apps.connections.open", { status: 500 }, { times: Infinity });
  slack.dropSockets();
  await expect.poll(readiness).toBe(503);
  expect(await get("/healthz")).toMatchObject({
    status: 200,
    body: { ok: false, checks: { slack: { ok: false, detail: expect.stringContaining("Socket Mode") } } },
  });
  slack.faults.clear();
  await expect.poll(readiness).toBe(200);
  await box.stop();
  await slack.close();
});

test("start names a mistyped role, and every missing address at once", async () => {
  const env = { DATABASE_URL: undefined, REDIS_URL: undefined };
  expect((await runCli(env, "start --role slack,wroker")).err).toContain('Did you mean "worker"?');
  expect(await runCli(env, "start")).toMatchObject({
    code: 1,
    err: expect.stringMatching(/DATABASE_URL.*\nREDIS_URL/),
  });
});
