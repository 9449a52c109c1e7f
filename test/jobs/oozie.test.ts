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
    proxied: { oozie: { connection: "proxy", path: "hdfs://cluster/apps/nightly" } },
    hourly: {
      period: "hour",
      start: "2027-02-05T10:00",
      tasks: { job: job({ name: "clicks", observe: true }) },
    },
    dated: {
      period: "day",
      start: "2027-02-05",
      tasks: { job: job({ name: "bill-{{ date }}", observe: true }) },
    },
    misplaced: job({ path: "/nowhere" }),
    observed: { period: "day", start: "2027-02-03", tasks: { job: job({ name: "legacy", observe: true }) } },
  };
  const connections = { oozie: oozie.connection, proxy: { ...oozie.connection, doAs: "finance" } };
  box = await startTestSignalbox({ files: projectOf(jobs, { connections }) });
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

test("HDFS being away is waited out, though it comes as a 400", async () => {
  oozie.hdfsIsAway = true;
  const before = oozie.jobs.length;
  const run = await begin(box, "nightly");
  await run.until(
    async () => (await run.task()).waitingFor?.includes("E0307") || (await run.task()).error,
    0,
  );
  oozie.hdfsIsAway = false;
  expect((await run.task()).state).toBe("running");
  await run.until(() => oozie.jobs.length > before);
  oozie.succeed(oozie.jobs.at(-1)!);
  expect(await run.ended()).toMatchObject({ state: "succeeded", attempts: 1 });
});

test("with doAs, every call is made for that user, who owns the workflow", async () => {
  const [calls, jobs] = [oozie.calls.length, oozie.jobs.length];
  const run = await begin(box, "proxied");
  await run.until(() => oozie.jobs.length > jobs);
  oozie.succeed(oozie.jobs.at(-1)!);
  await run.ended();
  expect(oozie.jobs.at(-1)!.input["user.name"]).toBe("finance");
  const users = oozie.calls.slice(calls).map(({ query }) => `${query.get("user.name")} ${query.get("doAs")}`);
  expect(new Set(users)).toEqual(new Set(["etl finance"]));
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

test("a coordinator's workflow belongs to its nominal time, however late it was created", async () => {
  const ten = oozie.coordinate("clicks", "2027-02-05T10:00Z", "2027-02-05T11:05Z")!;
  const eleven = oozie.coordinate("clicks", "2027-02-05T11:00Z", "2027-02-05T12:20Z")!;
  oozie.coordinate("clicks", "2027-02-05T12:00Z");
  for (const one of [ten, eleven]) oozie.succeed(one);
  await box.moveTo("2027-02-05T12:30:00Z");
  const tasks = [];
  for (const { id } of (await box.runs("hourly")).slice(0, 3)) tasks.push(await following(box, id).ended(0));
  expect(tasks).toMatchObject([
    { output: { id: ten.id } },
    { output: { id: eleven.id } },
    { error: expect.stringMatching(/-C@3 ended TIMEDOUT/) },
  ]);
});

test("a workflow whose name holds its date is found when it is created after its period", async () => {
  const late = oozie.schedule("bill-2027-02-05", "2027-02-06T00:20:00Z");
  oozie.succeed(late);
  const run = following(box, (await box.runs("dated"))[0]!.id);
  expect((await run.ended(30_000)).output).toEqual({ id: late.id });
});

test("the probe counts running workflows", async () => {
  expect(await oozieJob.probe!(oozie.connection as JsonObject)).toBe("Oozie, 0 workflows running");
});
