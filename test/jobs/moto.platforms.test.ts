import { EMR } from "@aws-sdk/client-emr";
import { Lambda } from "@aws-sdk/client-lambda";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startMoto } from "../../scripts/platforms/moto.ts";
import { awsConnectionTo } from "../support/platforms/lambda.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, HOSTILE, projectOf, runTask } from "./project.ts";

// moto checks the shape of requests. Its functions echo their payload, and its steps never advance.

/** A zip with no files in it. */
const EMPTY_ZIP = Buffer.from(`504b0506${"00".repeat(18)}`, "hex");
const create = {
  ReleaseLabel: "emr-7.5.0",
  ServiceRole: "EMR_DefaultRole",
  JobFlowRole: "EMR_EC2_DefaultRole",
  Instances: { InstanceCount: 2, MasterInstanceType: "m5.xlarge", SlaveInstanceType: "m5.xlarge" },
} as const;
const steps = [{ name: "load", args: ["spark-submit", "{{ params.text }}"] }];

let moto: Awaited<ReturnType<typeof startMoto>>;
let box: TestSignalbox;
let emr: EMR;
let shared: string;

beforeAll(async () => {
  moto = await startMoto();
  const config = {
    region: "us-east-1",
    endpoint: moto.url,
    credentials: { accessKeyId: "dummy", secretAccessKey: "dummy" },
  };
  await fetch(moto.url, {
    method: "POST",
    headers: { authorization: "AWS4-HMAC-SHA256 Credential=dummy/20270101/us-east-1/iam/aws4_request" },
    body: new URLSearchParams({ Action: "CreateRole", RoleName: "report", AssumeRolePolicyDocument: "{}" }),
  });
  await new Lambda(config).createFunction({
    FunctionName: "report",
    Runtime: "python3.12",
    Handler: "main.handler",
    Role: "arn:aws:iam::123456789012:role/report",
    Code: { ZipFile: EMPTY_ZIP },
  });
  emr = new EMR(config);
  const lasting = { ...create.Instances, KeepJobFlowAliveWhenNoSteps: true };
  shared = (await emr.runJobFlow({ ...create, Name: "shared", Instances: lasting })).JobFlowId!;
  const jobs = {
    invoke: { lambda: { connection: "aws", function: "report", payload: { text: "{{ params.text }}" } } },
    transient: { emr: { connection: "aws", create, steps } },
    step: { emr: { connection: "aws", cluster: shared, steps } },
    observed: { emr: { connection: "aws", observe: true, name: "legacy" } },
  };
  const files = projectOf(jobs, { connections: { aws: awsConnectionTo(moto.url) } });
  box = await startTestSignalbox({ files, now: new Date().toISOString() });
}, 1_200_000);
afterAll(async () => {
  await box?.stop();
  await moto?.stop();
});

async function argumentsOn(cluster: string) {
  return (await emr.listSteps({ ClusterId: cluster })).Steps!.map((step) => step.Config!.Args);
}

test("an invocation is accepted, with its payload unchanged", async () => {
  expect(await runTask(box, "invoke", { text: HOSTILE })).toMatchObject({
    state: "succeeded",
    output: { text: HOSTILE },
  });
});

test("a transient cluster is accepted with its steps, and its end without them is no success", async () => {
  const run = await begin(box, "transient", { text: HOSTILE });
  const cluster = (await run.suspended()).link!.split("/").at(-1)!;
  expect(await argumentsOn(cluster)).toEqual([["spark-submit", HOSTILE]]);
  await emr.terminateJobFlows({ JobFlowIds: [cluster] });
  expect(await run.ended()).toMatchObject({
    state: "failed",
    error: expect.stringMatching(/^EMR step load was/),
  });
});

test("a step is accepted on a running cluster, and polled", async () => {
  const run = await begin(box, "step", { text: HOSTILE });
  await run.until(async () => (await run.task()).waitingFor?.startsWith("EMR step load ("));
  expect(await argumentsOn(shared)).toEqual([["spark-submit", HOSTILE]]);
});

test("a search for clusters is accepted", async () => {
  const run = await begin(box, "observed");
  expect((await run.until(async () => (await run.task()).waitingFor?.includes("legacy"))).state).toBe(
    "running",
  );
});
