import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { parseJson } from "../../src/model/json.ts";
import { begin, runTask } from "../jobs/project.ts";
import { runCli } from "../support/cli.ts";
import { AirflowStandIn } from "../support/platforms/airflow.ts";
import { LambdaStandIn } from "../support/platforms/lambda.ts";
import { WebServiceStandIn } from "../support/platforms/web-service.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { startSlack, type TestSlack, textOf } from "../support/slack.ts";
import { rawApi } from "./setup.ts";

const ID = "9007199254740993";
const PRICE = "0.1234567890123456789012";
const web = new WebServiceStandIn();
const clock = { now: () => box.clock.now() };
const lambda = new LambdaStandIn(clock);
const airflow = new AirflowStandIn(3, clock);
let box: TestSignalbox;
let slack: TestSlack;

const resuming = pipeline({ name: "resuming" }, (p) => {
  p.task("job", { retries: 1, retryDelay: "0s" }, async ({ checkpoint }) => {
    if (checkpoint.value) return checkpoint.value;
    await checkpoint.save({ cursor: BigInt(ID) } as never);
    throw new Error("not yet");
  });
});
const notANumber = pipeline({ name: "not-a-number" }, (p) => {
  p.task("job", () => ({ rows: [{ mean: 1 }, { mean: 0 / 0 }] }));
});

beforeAll(async () => {
  [slack] = await Promise.all([startSlack(), web.up(), lambda.up(), airflow.up()]);
  const yaml = `
name: send
on: [arrived]
params: { id: { type: number, default: 1 }, label: { type: string, default: none }, extra: { type: json, required: false } }
tasks:
  job:
    http:
      url: "${web.url}/items/{{ params.id }}"
      headers: { x-id: "{{ params.id }}" }
      json: { id: "{{ params.id }}", label: "{{ params.label }}", extra: "{{ params.extra }}" }
---
name: filters
params: { id: { type: number, default: ${ID} } }
tasks:
  job:
    env: { NEXT: "{{ params.id | plus: 2 }}", SAME: "{{ params.id | json }}" }
    script: echo "$NEXT $SAME"
---
name: halved
params: { id: { type: number, default: ${ID} } }
tasks: { job: { env: { HALF: "{{ params.id | divided_by: 2 }}" }, script: "true" } }
---
name: written
tasks:
  job:
    http:
      url: ${web.url}/written
      query: { version: 1.10, id: -${ID} }
      json: { id: ${ID}, debt: -${ID}, price: ${PRICE}, ratio: 0.50 }
---
name: invoke
params: { id: { type: number, default: ${ID} } }
tasks: { job: { lambda: { connection: aws, function: report, payload: { id: "{{ params.id }}", price: ${PRICE} } } } }
---
name: dag
params: { id: { type: number, default: ${ID} } }
tasks: { job: { airflow: { connection: airflow, dag: nightly, conf: { id: "{{ params.id }}", price: ${PRICE} } } } }
---
name: arguments
tasks: { job: { python: { interpreter: ./print, file: job.py, args: [1.10, 007, 1e3, -${ID}, ${PRICE}] } } }
`;
  box = await startTestSignalbox({
    files: {
      "signalbox.yml": JSON.stringify({
        admins: ["U0ADMIN"],
        connections: { aws: lambda.connection, airflow: airflow.connection },
      }),
      "pipelines/all.yml": yaml,
      print: '#!/bin/sh\nshift 2; echo "$@"\n',
    },
    pipelines: [resuming, notANumber],
    env: slack.env,
  });
});
afterAll(async () => {
  await box.stop();
  await Promise.all([web.down(), lambda.down(), airflow.down(), slack.close()]);
});

async function sentBy(start: () => Promise<unknown>) {
  const before = web.calls.length;
  await start();
  await expect.poll(() => web.calls.length).toBe(before + 1);
  return web.calls.at(-1)!;
}

test("a parameter keeps every digit from the API to the request, and the reply on its way back", async () => {
  const params = `{"id":${ID},"label":${ID},"extra":{"b":[${PRICE}],"a":"\\u0000"}}`;
  let reply = "";
  web.other = ({ body }) => ({ body });
  const call = await sentBy(
    async () => (reply = await rawApi(box, "POST", "/v1/pipelines/send/runs", `{"params":${params}}`)),
  );
  const expected = params.replace(`"label":${ID}`, `"label":"${ID}"`);
  expect([call.path, call.headers["x-id"], call.body]).toEqual([`/items/${ID}`, ID, expected]);
  const { id } = await box.finished(Number(JSON.parse(reply).id));
  const shown = await rawApi(box, "GET", `/v1/runs/${id}`);
  expect(shown).toContain(`"params":${expected}`);
  expect(shown).toContain(`"output":${expected}`);
});

test("events whose ids differ only in the last digit are two, and their payloads keep every digit", async () => {
  for (const id of [ID, "9007199254740992"]) {
    const event = `{"name":"arrived","id":${id},"payload":{"id":${id}}}`;
    expect((await sentBy(() => rawApi(box, "POST", "/v1/events", event))).body).toContain(`"id":${id},`);
  }
});

test("a partition's values keep every digit", async () => {
  await rawApi(box, "PUT", "/v1/partitions/region/us", `{"values":{"account":${ID}}}`);
  expect(await rawApi(box, "GET", "/v1/partitions/region")).toContain(`"account":${ID}`);
});

test("the command line sends and prints every digit", async () => {
  const env = { SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token };
  const file = join(box.dir, "params.json");
  await writeFile(file, `\uFEFF{"extra":[${PRICE}]}`);
  let out = "";
  const call = await sentBy(
    async () => ({ out } = await runCli(env, `trigger send id=${ID} --params ${file} --json`)),
  );
  expect(call.body).toBe(`{"id":${ID},"label":"none","extra":[${PRICE}]}`);
  expect(out).toContain(`"id": ${ID}`);
  const event = await sentBy(() => runCli(env, `event arrived cli --payload {"id":${ID}}`));
  expect(event.path).toBe(`/items/${ID}`);
});

test("Slack takes and shows every digit", async () => {
  const person = slack.as("U0ADMIN");
  const call = await sentBy(() => person.command(`/trigger send id=${ID} extra=[${PRICE}]`));
  expect(call.body).toBe(`{"id":${ID},"label":"none","extra":[${PRICE}]}`);
  await slack.message("C0GENERAL", (message) => textOf(message).includes(`id=${ID}`));
  await slack.message("C0GENERAL", (message) => textOf(message).includes(`extra=[${PRICE}]`));
});

test("a template adds to a long integer exactly, and refuses arithmetic that would round it", async () => {
  expect((await runTask(box, "filters")).log).toBe(`9007199254740995 ${ID}\n`);
  expect((await runTask(box, "halved")).error).toMatch(/divided_by would round 9007199254740993/);
});

test("numbers in YAML reach a request and a program as they were written", async () => {
  const call = await sentBy(() => runTask(box, "written"));
  expect(call.body).toBe(`{"id":${ID},"debt":-${ID},"price":${PRICE},"ratio":0.5}`);
  expect([call.query.get("version"), call.query.get("id")]).toEqual(["1.10", `-${ID}`]);
  expect((await runTask(box, "arguments")).log).toBe(`1.10 007 1e3 -${ID} ${PRICE}\n`);
});

test("a Lambda function gets every digit, and its reply keeps them", async () => {
  const sent = `{"id":${ID},"price":${PRICE}}`;
  lambda.onStart = (job) => lambda.succeed(job, parseJson(sent));
  const { runId } = await runTask(box, "invoke");
  expect(lambda.calls.at(-1)!.body).toBe(sent);
  expect(await rawApi(box, "GET", `/v1/runs/${runId}`)).toContain(`"output":${sent}`);
});

test("an Airflow run's conf has every digit", async () => {
  airflow.dags.set("nightly", { paused: false });
  await (await begin(box, "dag")).suspended();
  const trigger = airflow.calls.find(({ method, path }) => method === "POST" && path.endsWith("/dagRuns"));
  expect(trigger!.body).toContain(`"conf":{"id":${ID},"price":${PRICE}}`);
});

test("a bigint survives a checkpoint and an output", async () => {
  const { id } = await box.finished((await box.trigger("resuming")).id);
  expect(await rawApi(box, "GET", `/v1/runs/${id}`)).toContain(`"output":{"cursor":${ID}}`);
});

test("a NaN in an output fails the task by its field, rather than becoming null", async () => {
  expect((await runTask(box, "not-a-number")).error).toContain("rows[1].mean is NaN");
});
