import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { lambdaJob } from "../../src/execution/jobs/aws/lambda.ts";
import { emrSchema } from "../../src/execution/jobs/emr/settings.ts";
import type { JsonObject } from "../../src/model/json.ts";
import { EmrStandIn } from "../support/platforms/emr.ts";
import { LambdaStandIn } from "../support/platforms/lambda.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, following, projectOf, runTask } from "./project.ts";

let box: TestSignalbox;
const clock = { now: () => box.clock.now() };
const lambda = new LambdaStandIn(clock);
const emr = new EmrStandIn(clock);
const invoke = (name = "report") => ({ lambda: { connection: "lambda", function: name } });
const onEmr = (settings: object) => ({ emr: { connection: "emr", ...settings } });
const steps = [
  { name: "extract", args: ["a"] },
  { name: "load", args: ["b"] },
];
const lastCluster = () => [...emr.clusters.values()].at(-1)!;

beforeAll(async () => {
  const connections = { lambda: (await lambda.up()).connection, emr: (await emr.up()).connection };
  const create = { Instances: { KeepJobFlowAliveWhenNoSteps: true } };
  const jobs = {
    invoke: invoke(),
    harmless: { ...invoke(), idempotent: true },
    quiet: { lambda: { ...invoke().lambda, output: false } },
    detached: onEmr({
      cluster: "j-SHARED",
      steps: [{ args: ["spark-submit", "--deploy-mode", "cluster", "a.py"] }],
    }),
    misspelt: invoke("reprot"),
    launcher: { tasks: { launch: invoke(), job: onEmr({ cluster: "{{ tasks.launch.output.cluster }}" }) } },
    transient: onEmr({ create, steps }),
    shared: onEmr({ cluster: "j-SHARED", steps }),
    unknown: onEmr({ cluster: "j-NONE", steps }),
    observed: onEmr({ observe: true, name: "legacy" }),
    absent: { period: "day", start: "2027-06-01", tasks: { job: onEmr({ observe: true, name: "absent" }) } },
    many: { maxActiveRuns: 100, tasks: { job: onEmr({ cluster: "j-SHARED", steps: [steps[0]] }) } },
  };
  box = await startTestSignalbox({ files: projectOf(jobs, { connections }) });
});
afterAll(async () => {
  await box.stop();
  await Promise.all([lambda.down(), emr.down()]);
});

async function started(pipeline: string) {
  const before = emr.jobs.length;
  const run = await begin(box, pipeline);
  await run.until(() => emr.jobs.length > before);
  await run.suspended();
  return { run, jobs: () => emr.jobs.slice(before) };
}

test("a function's reply is the output, and its log tail is the log", async () => {
  lambda.onStart = (job) => lambda.succeed(job, { rows: 3 });
  expect(await runTask(box, "invoke")).toMatchObject({
    output: { rows: 3 },
    log: expect.stringContaining("loading"),
  });
});

test("a throttled invocation did not run, so it is sent again at no cost", async () => {
  lambda.throttles = 2;
  expect(await (await begin(box, "invoke")).ended()).toMatchObject({ state: "succeeded", attempts: 1 });
});

test.each([
  [502, "SubnetIPAddressLimitReachedException"],
  [502, "EC2UnexpectedException"],
  [409, "CodeArtifactUserPendingException"],
  [408, "EFSMountTimeoutException"],
  [408, "S3FilesMountConnectivityException"],
  [408, "SnapStartTimeoutException"],
])("after %i %s the function has not run, so it is invoked again", async (status, type) => {
  lambda.refusals.push([status, type]);
  expect(await (await begin(box, "invoke")).ended()).toMatchObject({ state: "succeeded", attempts: 1 });
});

test("a function that is set up wrongly fails with the cause, and only Lambda's own fault is in doubt", async () => {
  lambda.refusals.push([502, "InvalidSubnetIDException"], [500, "ServiceException"]);
  expect((await runTask(box, "invoke")).error).toBe("InvalidSubnetIDException: It could not be set up");
  expect((await runTask(box, "invoke")).error).toContain("Outcome unknown");
});

test("a reply that is too large to keep needs output: false, and says so", async () => {
  lambda.onStart = (job) => lambda.succeed(job, "x".repeat(2_000_000));
  onTestFinished(() => void (lambda.onStart = (job) => lambda.succeed(job)));
  expect((await runTask(box, "invoke")).error).toMatch(/function succeeded.*"output: false"/);
  expect((await runTask(box, "quiet")).state).toBe("succeeded");
});

test("a function that cannot return its log is invoked without asking for it", async () => {
  lambda.refusesTail = true;
  onTestFinished(() => void (lambda.refusesTail = false));
  const before = lambda.jobs.length;
  expect((await runTask(box, "invoke")).state).toBe("succeeded");
  expect(lambda.jobs).toHaveLength(before + 1);
});

test("an idempotent invocation is sent again when its reply is lost", async () => {
  lambda.nextStartReply = "lost";
  expect((await (await begin(box, "harmless")).ended()).state).toBe("succeeded");
});

test("an unknown function fails at once", async () => {
  expect((await runTask(box, "misspelt")).error).toBe("ResourceNotFoundException: Function not found");
});

test("the probe takes a denial as proof of the credentials", async () => {
  expect(await lambdaJob.probe!(lambda.connection as JsonObject)).toBe(
    "AWS accepts the credentials in us-east-1",
  );
});

test("an emr task tracks the cluster that a function returned", async () => {
  const cluster = emr.schedule("from-lambda");
  lambda.onStart = (job) => lambda.succeed(job, { cluster: cluster.id });
  const run = await begin(box, "launcher");
  await run.until(async () => (await run.task()).waitingFor?.includes(`${cluster.id} (running)`));
  emr.succeed(cluster.job);
  expect((await run.ended()).output).toEqual({ cluster: cluster.id, steps: [cluster.job.id] });
});

test("a cluster that ends with ALL_STEPS_COMPLETED is a failure if one step failed", async () => {
  const { run, jobs } = await started("transient");
  emr.succeed(jobs()[0]!);
  emr.fail(jobs()[1]!, "Out of memory");
  expect((await run.ended()).error).toMatch(/^EMR step load failed: Out of memory\nIts log: s3:/);
  expect(lastCluster().keepsAlive).toBe(false);
});

test("a cluster that never came up fails with the cluster's reason", async () => {
  const { run } = await started("transient");
  lastCluster().invalid = "The subnet does not exist";
  expect((await run.ended()).error).toContain("VALIDATION_ERROR: The subnet does not exist");
});

test("a cancelled task holds its place until its cluster has ended", async () => {
  const { run } = await started("transient");
  await run.cancel();
  await run.until(() => lastCluster().terminatedAt, 1000);
  await box.settle();
  expect([emr.stateOf(lastCluster()), (await run.task()).state]).toEqual(["TERMINATING", "running"]);
  await run.ended();
  expect(emr.stateOf(lastCluster())).toBe("TERMINATED");
});

test("a cluster that is slow to be listed is not bought twice", async () => {
  Object.assign(emr, { listingDelay: 60_000, nextStartReply: "lost" });
  const { run, jobs } = await started("transient");
  await run.until(async () => (await run.task()).link);
  expect(jobs()).toHaveLength(2);
  emr.listingDelay = 0;
  for (const job of jobs()) emr.succeed(job);
  expect((await run.ended()).state).toBe("succeeded");
});

test("on a shared cluster a step is added only once the one before has completed", async () => {
  const failing = await started("shared");
  emr.fail(failing.jobs()[0]!, "Bad input");
  expect((await failing.run.ended()).error).toMatch(/^EMR step extract failed: Bad input/);
  expect(failing.jobs()).toHaveLength(1);

  const { run, jobs } = await started("shared");
  emr.nextStartReply = "lost";
  emr.succeed(jobs()[0]!);
  await run.until(() => jobs().length === 2);
  emr.succeed(jobs()[1]!);
  expect((await run.ended()).output).toEqual({ cluster: "j-SHARED", steps: jobs().map((job) => job.id) });
  expect(emr.clusters.get("j-SHARED")!.terminatedAt).toBeUndefined();
});

async function cancelStep(pipeline: string) {
  const { run } = await started(pipeline);
  emr.cancellations.length = 0;
  await run.cancel();
  const task = await run.ended(30_000);
  return { sent: emr.cancellations, said: `${task.error} ${await run.log()}` };
}

test("a cancelled step is interrupted, so that it can end its YARN application", async () => {
  const { sent, said } = await cancelStep("shared");
  expect(sent).toEqual(["SEND_INTERRUPT"]);
  expect(said).not.toContain("may still be running");
});

test("a step that ignores the interrupt is killed, and what may survive is named", async () => {
  emr.ignoresInterrupts = true;
  onTestFinished(() => void (emr.ignoresInterrupts = false));
  const { sent, said } = await cancelStep("shared");
  expect(sent).toEqual(["SEND_INTERRUPT", "TERMINATE_PROCESS"]);
  expect(said).toMatch(/may still be running.*yarn application -kill/s);
});

test("a Spark job in cluster mode outlives its step, and the task says so", async () => {
  expect((await cancelStep("detached")).said).toMatch(/may still be running.*yarn application -kill/s);
});

test("an unknown cluster fails at once", async () => {
  expect((await (await begin(box, "unknown")).ended()).error).toContain("Cluster id is not valid");
});

test("an observed cluster is found by name, and outlives a cancel", async () => {
  const run = await begin(box, "observed");
  await run.until(async () => (await run.task()).waitingFor?.startsWith("EMR to run legacy"));
  const { id, job } = emr.schedule("legacy");
  await run.until(async () => (await run.task()).link?.endsWith(id));
  await run.cancel();
  await run.ended();
  expect(job.state).toBe("running");
});

test("thirty steps are started and polled without ever being throttled, even after an outage", async () => {
  emr.enforcesQuotas = true;
  const before = emr.jobs.length;
  const runs = [];
  for (let count = 0; count < 30; count++) runs.push(following(box, (await box.trigger("many")).id));
  await runs.at(-1)!.until(() => emr.jobs.length === before + 30, 3000);
  await box.restart(() => box.clock.set(new Date(box.clock.now().getTime() + 3_600_000)));
  for (const job of emr.jobs) emr.succeed(job);
  for (const run of runs) expect((await run.ended(3000)).state).toBe("succeeded");
  expect(emr.throttled).toBe(0);
});

test("an observed cluster that its period does not bring fails the task", async () => {
  await box.moveTo("2027-06-01T00:00:00Z");
  const run = following(box, (await box.runs("absent"))[0]!.id);
  await run.suspended();
  await box.moveTo("2027-06-02T01:00:00Z");
  expect((await run.ended()).error).toMatch(/^EMR has not run absent for 2027-06-01/);
});

test.each([
  [{ Instances: { Ec2SubnetID: "subnet-1" } }, "Instances.Ec2SubnetID", /Did you mean "?Ec2SubnetId/],
  [
    { Instances: { InstanceGroups: [{ InstanceTyp: "m5" }] } },
    "Instances.InstanceGroups.0.InstanceTyp",
    /InstanceType/,
  ],
  [
    { Instances: {}, Configurations: [{ Configurations: [{ Propertys: {} }] }] },
    "Configurations.0.Configurations.0.Propertys",
    /Properties/,
  ],
  [{ Instances: {}, Applications: ["Spark"] }, "Applications.0", /a map/],
  [{ Instances: { Ec2SubnetIds: "subnet-1" } }, "Instances.Ec2SubnetIds", /a list/],
])("a part of a cluster that the SDK would drop is refused: %j", (create, path, message) => {
  const { issues } = emrSchema.safeParse({ create, steps }).error!;
  expect(issues.map((issue) => issue.path.join("."))).toEqual([`create.${path}`]);
  expect(issues[0]!.message).toMatch(message);
});

test("a cluster's free-form maps and templates are accepted", () => {
  const create = {
    Instances: { Ec2SubnetIds: "{{ params.subnets }}", InstanceCount: "{{ params.size }}" },
    Configurations: [{ Classification: "spark-defaults", Properties: { "spark.executor.cores": "4" } }],
  };
  expect(emrSchema.safeParse({ create, steps }).error).toBeUndefined();
});
