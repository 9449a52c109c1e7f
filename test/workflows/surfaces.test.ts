import { afterAll, beforeAll, expect, test } from "vitest";
import { startWithSlack } from "../slack/platform.ts";
import { runCli } from "../support/cli.ts";
import { textOf } from "../support/slack.ts";
import { startSmtp } from "../support/smtp.ts";

// In a file, so that the functions run in a child process.
const FEEDS = `import { pipeline } from "signalbox";
export default pipeline({ name: "feeds", progress: "C0GENERAL", alerts: { email: ["data@example.com"] } }, ({ task }) => {
  const list = task("list", () => Array.from({ length: 30 }, (_, n) => ({ id: "<!here> feed " + n })));
  task("quality", { onFailure: "warn" }, () => Promise.reject(new Error("3 rows lack a city")));
  for (const onRetry of ["warn", "ignore"])
    task("flaky-" + onRetry, { forEach: [1, 2], retries: 1, retryDelay: "0s", onRetry }, ({ attempt }) => {
      if (attempt === 1) throw new Error("connection reset");
    });
  task("archive", { when: false }, () => {});
  task("load", { forEach: list }, ({ item, index, log }) => {
    log("reading " + index);
    if (index > 4) throw new Error("no file for " + item.id);
  });
});`;

let p;
let run;
let smtp;
beforeAll(async () => {
  smtp = await startSmtp();
  const settings = "admins: [U0ADMIN]\nchannels: { alerts: C0ALERTS }\nemail: { from: alerts@example.com }";
  p = await startWithSlack({
    files: { "signalbox.yml": settings, "pipelines/feeds.ts": FEEDS },
    env: smtp.env,
  });
  run = await p.box.trigger("feeds");
  await p.box.settle();
});
afterAll(() => p.stop().finally(smtp.close));

test("Slack shows a map as one line, names its failed items in one incident, and tells of a warning", async () => {
  const progress = textOf(await p.slack.message("C0GENERAL", /25 of 30 items failed/));
  expect(progress).toMatch(/quality · warning: 3 rows lack a city/);
  expect(progress).toMatch(/archive · skipped: its condition did not hold/);
  expect(progress).not.toContain("load[");
  await p.slack.message("C0ALERTS", /25 of 30 items failed \(.*feed 5, .*feed 6, .*feed 7 and 22 more\)/);
  await p.slack.message("C0ALERTS", /has a warning.*3 rows lack a city/s);
  await p.admin.ask("/pipelines logs feeds load[2]", /feed 2.*reading 2/s);
});

test("a task with onRetry: warn tells of its retries once, and others do not", async () => {
  await p.slack.message(
    "C0ALERTS",
    /had to retry.*flaky-warn\[\d\].* failed on attempt 1: connection reset/s,
  );
  await p.box.settle();
  const posts = p.slack.calls.filter(({ method }) => method === "chat.postMessage");
  expect(posts.filter((post) => JSON.stringify(post).includes("had to retry"))).toHaveLength(1);
});

test("alerts.email gets each warning once too", async () => {
  const warnings = () =>
    smtp.emails
      .map(({ mail }) => mail.text)
      .filter((text) => text.includes("Further"))
      .sort();
  await expect
    .poll(warnings)
    .toEqual([
      expect.stringMatching(/feeds had to retry.*flaky-warn\[\d\].* failed on attempt 1: connection reset/s),
      expect.stringMatching(/feeds has a warning.*quality.* failed: 3 rows lack a city/s),
    ]);
});

test("the command line counts items, and lists them when asked", async () => {
  const env = { SIGNALBOX_URL: p.box.url, SIGNALBOX_API_TOKEN: p.box.token };
  const shown = await runCli(env, `show ${run.id}`);
  expect(shown.out).toMatch(/quality +warning.*load +failed .*25 of 30 items failed/s);
  const listed = await runCli(env, `show ${run.id} --items load --state failed --limit 2`);
  expect(listed.out).toMatch(/load\[5\] +<!here> feed 5 +failed.*load\[6\].*--cursor 7/s);
  expect((await runCli(env, `logs ${run.id} load[7]`)).out).toContain("reading 7");
});
