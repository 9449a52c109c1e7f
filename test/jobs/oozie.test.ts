import { afterAll, beforeAll, expect, test } from "vitest";
import { oozieJob } from "../../src/execution/jobs/oozie/oozie.ts";
import type { JsonObject } from "../../src/model/json.ts";
import { OozieStandIn } from "../support/platforms/oozie.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, following, projectOf, runTask } from "./project.ts";

let box: TestSignalbox;
const oozie = new OozieStandIn({ now: () => box.clock.now() });
const job = (settings: object) => ({ oozie: { connection: "oozie", ...settings } });

beforeAll(async () => {
  await oozie.up();
  const jobs = {
    nightly: job({
      path: "${nameNode}/apps/nightly",
      properties: { text: "{{ params.text }}" },
      expanded: { input: "${nameNode}/data/${text}" },
    }),
    misplaced: job({ path: "/nowhere" }),
    observed: { period: "day", start: "2027-02-03", tasks: { job: job({ name: "legacy", observe: true }) } },
  };
  box = await startTestSignalbox({ files: projectOf(jobs, { connections: { oozie: oozie.connection } }) });
});
afterAll(async () => {
  await box.stop();
  await oozie.down();
  expect(oozie.malformed).toEqual([]);
});

test.each([
  ["${nameNode}", "would expand"],
  ["a\u0007b", "control character"],
])("a parameter such as %j is refused with the reason, and nothing is submitted", async (text, reason) => {
  expect((await runTask(box, "nightly", { text })).error).toContain(reason);
  expect(oozie.workflows.size).toBe(0);
});

test("a submission whose reply is lost is looked up and started, with the definition's own references", async () => {
  Object.assign(oozie, { faultOnSubmit: true, nextStartReply: "lost" });
  const run = await begin(box, "nightly");
  await run.until(() => oozie.jobs.length > 0);
  expect([oozie.workflows.size, oozie.jobs[0]!.input.input]).toEqual([1, "hdfs://cluster/data/plain"]);
  oozie.fail(oozie.jobs[0]!, "Table not found");
  expect((await run.ended()).error).toBe("Oozie action load failed: JA018: Table not found");
});

test("safe mode is waited out", async () => {
  oozie.safeMode = true;
  const run = await begin(box, "nightly");
  expect((await run.suspended()).waitingFor).toContain("SAFEMODE");
  oozie.safeMode = false;
  await run.until(() => oozie.jobs.length > 1);
  oozie.succeed(oozie.jobs[1]!);
  expect((await run.ended()).state).toBe("succeeded");
});

test("a missing application is reported in Oozie's words, though it comes as a 401", async () => {
  expect((await runTask(box, "misplaced")).error).toContain("E0504: App directory [/nowhere] does not exist");
});

test("an observed task follows the workflow of its own period, and only reads", async () => {
  oozie.succeed(oozie.schedule("legacy", "2027-02-02T23:59:59Z"));
  const calls = oozie.calls.length;
  await box.moveTo("2027-02-03T00:00:00Z");
  const run = following(box, (await box.runs("observed"))[0]!.id);
  expect((await run.suspended()).waitingFor).toMatch(/^Oozie to run legacy/);
  const today = oozie.schedule("legacy", "2027-02-03T02:00:00Z");
  oozie.fail(oozie.schedule("legacy", "2027-02-04T00:00:00Z"), "tomorrow's");
  oozie.succeed(today);
  expect((await run.ended()).output).toEqual({ id: today.id });
  expect(oozie.calls.slice(calls).filter((call) => call.method !== "GET")).toEqual([]);
});

test("the probe counts running workflows", async () => {
  expect(await oozieJob.probe!(oozie.connection as JsonObject)).toBe("Oozie, 0 workflows running");
});
