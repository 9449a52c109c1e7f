import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import type { TaskContext } from "../../src/definitions/task-context.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { logs } from "../../src/operations/runs/logs.ts";
import { rotateKey } from "../../src/operations/access/credentials.ts";
import { begin, runTask } from "../jobs/project.ts";
import { runCli } from "../support/cli.ts";
import { startTestSignalbox, type TestSignalbox, writeFiles } from "../support/signalbox.ts";
import { startSlack, type TestSlack } from "../support/slack.ts";
import { dumpOf, rawApi } from "./setup.ts";

const BUCKET = "lake-7f3a9c";
const TOKEN = "tok-4b1d-Secret";
const HOOK = "https://hooks.example.com/services/T01/Xk29fjq83hdla02Mz?key=routing-93ab";
const ACCOUNT = {
  type: "service_account",
  private_key_id: "5d1f0c9be2a74c3d",
  client_secret: "correct horse",
  token_uri: "https://oauth2.example.com/token",
  host: "db1.internal.example.com",
  region: "eu-west-1",
};
const ENV = {
  BUCKET,
  ACCOUNT: JSON.stringify(ACCOUNT),
  WAREHOUSE_URL: "postgres://reader:p%40ss%2Fw0rd@warehouse.example.com/sales",
  WAREHOUSE_USER: "analytics",
  PARTNER: "partner-9d2e71",
  SMTP_URL: "smtp://mailer:mail-pass-1@127.0.0.1:1",
  PARTITION_KEY: "date",
  SORT_KEY: "trip_id",
  MAX_TOKENS: "1000000",
  BYPASS_CACHE: "always",
  DD_APP_KEY: "dd-app-key-1",
  AWS_SECRET_ACCESS_KEY: "aws-secret-1",
  SIGNALBOX_PREVIOUS_SECRET_KEY: randomBytes(32).toString("base64"),
};

const SETTINGS = `
admins: [U0ADMIN]
connections:
  warehouse: { type: postgres, url: { env: WAREHOUSE_URL }, username: { env: WAREHOUSE_USER } }
  partner: { type: http, url: "http://127.0.0.1:1", headers: { x-partner: { env: PARTNER } }, token: { file: token.txt } }
`;
const PIPELINES = `
name: paths
tasks:
  make: { env: { B: { env: BUCKET } }, script: 'echo "\\"s3://$B/day.csv\\"" > "$SIGNALBOX_OUTPUT"' }
  job: { env: { P: "{{ tasks.make.output }}" }, script: 'echo "$P"; test "$P" = "$(cat expected.txt)"' }
---
name: print
tasks: { job: { script: "cat print.txt; exit 1" } }
---
name: parts
params: { token: { type: secret } }
tasks:
  job:
    env:
      A: { env: ACCOUNT }
      LOUD: "{{ params.token | upcase }}"
      CUT: "{{ params.token | replace: '-', '_' }}"
      PLAIN: "{{ params.token | prepend: 'public/' | split: '/' | first }}"
    script: cat print.txt; echo "$LOUD $CUT $PLAIN"
---
name: typed
on: [typed]
params: { count: { type: number, default: 1 }, extra: { type: json, required: false } }
tasks: { job: { script: "true" } }
---
name: regional
partitions: region
tasks: { job: { env: { V: "{{ partition.values.login }}" }, script: 'echo "$V \${#V}"' } }
---
name: ticketed
tasks: { job: { ticket: {} } }
---
name: paged
alerts: { escalate: [{ after: 1h, to: ["${HOOK}"] }] }
tasks: { job: { script: "true" } }
`;

const TICKET_JOB = `
import { defineJobType, z } from "signalbox";
export default defineJobType({
  name: "ticket",
  schema: z.object({}),
  async start(context) {
    context.secrets.hide("ticket-51c7");
    return { state: "running", handle: { ticket: "ticket-51c7" }, checkIn: 1000 };
  },
  check: async ({ ticket }) => ({ state: "succeeded", output: [ticket, ticket.length] }),
});
`;

const seen: unknown[] = [];
const token = { type: "secret", required: false } as const;
let broken = true;
let late: TaskContext;
const pipelines = [
  pipeline({ name: "resume" }, (p) => {
    const first = p.task("first", async ({ secrets }) => ({ login: `Bearer ${await secrets.get("api")}` }));
    p.task("job", { inputs: { first } }, async ({ inputs, checkpoint, log }) => {
      log(inputs.first.login);
      if (!broken) return void seen.push(inputs.first, checkpoint.value);
      await checkpoint.save({ next: inputs.first.login });
      throw new Error("not yet");
    });
  }),
  pipeline({ name: "store" }, (p) => void p.task("job", ({ secrets }) => secrets.set("api", TOKEN))),
  pipeline(
    { name: "nightly", schedule: "0 2 * * *", params: { token, note: { type: "string", default: "" } } },
    (p) => {
      p.task("job", ({ params }) => void seen.push(params));
    },
  ),
  pipeline({ name: "on-event", on: ["signed"], params: { token, path: { type: "string" } } }, (p) => {
    p.task("job", ({ params }) => void seen.push(params));
  }),
  pipeline({ name: "follower", after: ["on-event"], params: { path: { type: "string" } } }, (p) => {
    p.task("job", ({ params, parent }) => void seen.push(params, parent!.params));
  }),
  pipeline({ name: "add-region", params: { token } }, (p) => {
    p.task("job", async ({ params, partitions }) => {
      await partitions.put("region", "eu", { values: { login: `as ${params.token}`, vans: 1 } });
    });
  }),
  pipeline({ name: "read-region" }, (p) => {
    p.task("job", async ({ partitions }) => void seen.push((await partitions.get("region", "eu"))!.values));
  }),
  pipeline({ name: "slow" }, (p) => {
    p.task("job", { timeout: "1m" }, async (context) => {
      late = context;
      await new Promise((resolve) => context.signal.addEventListener("abort", resolve));
      await context.secrets.set("late", "written-late").catch((error: Error) => seen.push(error.message));
    });
  }),
];

let box: TestSignalbox;
let slack: TestSlack;
beforeAll(async () => {
  slack = await startSlack();
  const files = {
    "signalbox.yml": SETTINGS,
    "pipelines/all.yml": PIPELINES,
    "expected.txt": `s3://${BUCKET}/day.csv`,
    "pipelines/ticket.ts": TICKET_JOB,
    "token.txt": "file-token-1\n",
  };
  box = await startTestSignalbox({
    files,
    pipelines,
    env: { ...slack.env, ...ENV },
    now: "2027-02-01T12:00:00Z",
  });
});
afterAll(async () => {
  await box.stop();
  await slack.close();
});

test("the next task gets an output that holds a secret as it was, and nobody else does", async () => {
  const job = await runTask(box, "paths");
  expect(job).toMatchObject({ state: "succeeded", log: "s3://[redacted]/day.csv\n" });
  expect((await box.tasks(job.runId)).make!.output).toBe("s3://[redacted]/day.csv");
  expect(await dumpOf(box)).not.toContain(BUCKET);
});

test("an event's secrets reach its run, and the true values reach what follows that", async () => {
  seen.length = 0;
  const path = `s3://${BUCKET}/in.csv`;
  const event = { name: "signed", id: "1", payload: { token: "event-token-1", path } };
  const reply = await rawApi(box, "POST", "/v1/events", JSON.stringify(event));
  await expect.poll(() => seen.length).toBe(3);
  expect(seen).toEqual([{ token: "event-token-1", path }, { path }, { path }]);
  expect(reply + (await dumpOf(box))).not.toMatch(/event-token-1|lake-7f3a9c/);
});

test("a value that will not do is never quoted in part, since half a secret cannot be masked", async () => {
  const payloads = [{ count: "x".repeat(52) + BUCKET }, { extra: `{"a": ${BUCKET}}` }, { count: BUCKET }];
  const reasons: string[] = [];
  for (const [id, payload] of payloads.entries()) {
    const reply = await rawApi(box, "POST", "/v1/events", JSON.stringify({ name: "typed", id, payload }));
    reasons.push(JSON.parse(reply).runs[0].reason);
  }
  expect(reasons).toEqual([
    expect.stringContaining("count: A text of 63 characters is not a number"),
    expect.stringMatching(/extra: It is not valid JSON: Unexpected token 'l'\.$/),
    expect.stringContaining('count: "[redacted]" is not a number'),
  ]);
  expect(await dumpOf(box)).not.toContain("lake-7f");
});

test("a secret that a program has coloured in part is masked, and other colours stay", async () => {
  await box.edit({ "print.txt": "lake-\u001b[31m7f3\u001b[ma9c\n" });
  expect((await runTask(box, "print")).log).toBe("[redacted]\n");
  await box.edit({ "print.txt": `\u001b[31m${BUCKET}\u001b[m\n` });
  expect((await runTask(box, "print")).log).toBe("\u001b[31m[redacted]\u001b[m\n");
});

test("a partition's values reach tasks whole through later edits, and their secrets reach nobody else", async () => {
  seen.length = 0;
  await runTask(box, "add-region", { token: "region-token-1" });
  const edit = JSON.stringify({ values: { path: `s3://${BUCKET}`, vans: 2 } });
  const reply = await rawApi(box, "PUT", "/v1/partitions/region/eu", edit);
  expect(JSON.parse(reply).values).toEqual({ login: "as [redacted]", path: "s3://[redacted]", vans: 2 });
  const { id } = await box.finished((await box.trigger("regional", { partition: "eu" })).id);
  expect((await logs(box.services, SYSTEM, { runId: id })).text).toBe("as [redacted] 17\n");
  expect(await dumpOf(box)).not.toMatch(/region-token-1|lake-7f3a9c/);
  await rawApi(box, "PUT", "/v1/partitions/region/eu", '{"values":{"path":"none"}}');
  await runTask(box, "read-region");
  expect(seen).toEqual([{ login: "as region-token-1", path: "none", vans: 2 }]);
});

test("running the slot after an ad hoc run uses the same parameters, secrets included", async () => {
  seen.length = 0;
  const person = slack.as("U0ADMIN");
  await person.command(`/trigger nightly token=${TOKEN} note=${BUCKET}`);
  await person.click(await person.reply(/too/), "Run 1 Feb too");
  await expect.poll(() => seen.length).toBe(2);
  expect(seen).toEqual([1, 2].map(() => ({ token: TOKEN, note: BUCKET })));
});

test("a task that has timed out can write neither a secret nor a partition, then or later", async () => {
  seen.length = 0;
  const { id } = await box.trigger("slow");
  await expect.poll(() => late).toBeDefined();
  await box.advance(61_000);
  await box.finished(id);
  expect(seen).toEqual(["The task timed out."]);
  await expect(late.secrets.set("late", "written-late")).rejects.toThrow("timed out");
  await expect(late.partitions.put("region", "late", {})).rejects.toThrow("timed out");
  await expect(late.markStale({ from: new Date(0), to: new Date() }, "late")).rejects.toThrow("timed out");
  expect(await dumpOf(box)).not.toMatch(/^(secrets|partitions) .*late/m);
});

test("every secret that the process is configured with is masked in a task that was given none", async () => {
  const secrets = ["p%40ss%2Fw0rd", "p@ss/w0rd", "mail-pass-1", "file-token-1", "routing-93ab", ENV.PARTNER];
  secrets.push(ENV.DD_APP_KEY, ENV.AWS_SECRET_ACCESS_KEY, ENV.SIGNALBOX_PREVIOUS_SECRET_KEY, BUCKET);
  const ordinary =
    "analytics reader warehouse.example.com sales mailer hooks.example.com updated trip_id 1000000 always";
  await box.edit({ "print.txt": [...secrets, ordinary, ""].join("\n") });
  const { log, error } = await runTask(box, "print");
  expect(log).toBe(`${"[redacted]\n".repeat(secrets.length)}${ordinary}\n`);
  for (const secret of secrets) expect(error).not.toContain(secret);
});

test("a secret's fields and what a template makes of it are masked, but not its ordinary words", async () => {
  await box.edit({ "print.txt": `${Object.values(ACCOUNT).join("\n")}\n` });
  const { type, token_uri, host, region } = ACCOUNT;
  expect((await runTask(box, "parts", { token: TOKEN })).log).toBe(
    [type, "[redacted]", "[redacted]", token_uri, host, region, "[redacted] [redacted] public", ""].join(
      "\n",
    ),
  );
});

test("an escalation URL is shown by its host alone, and is no difference to diff", async () => {
  for (const path of ["/v1/pipelines", "/v1/pipelines/paged"]) {
    const reply = await rawApi(box, "GET", path);
    expect(reply).toContain("https://hooks.example.com/");
    expect(reply).not.toMatch(/Xk29|routing-93ab/);
  }
  const env = { SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token, SIGNALBOX_DIR: box.dir };
  const yaml = PIPELINES.replace("after: 1h", "after: 2h").replace("routing-93ab", "routing-new1");
  await writeFiles(box.dir, { "pipelines/all.yml": yaml });
  const { out } = await runCli(env, "diff --json");
  expect(out).toContain("alerts.escalate");
  expect(out).not.toMatch(/Xk29|routing-/);
});

test("outputs, checkpoints, handles and partition values that hold a secret outlive a change of key, and stay masked downstream", async () => {
  seen.length = 0;
  await runTask(box, "store");
  const { runId } = await runTask(box, "resume");
  expect((await logs(box.services, SYSTEM, { runId, task: "job" })).text).toMatch(/^Bearer \[redacted\]\n/);
  await runTask(box, "add-region", { token: TOKEN });
  const remote = await begin(box, "ticketed");
  await expect.poll(async () => (await remote.task()).handle).not.toBeNull();
  expect(await dumpOf(box)).not.toMatch(new RegExp(`${TOKEN}|ticket-51c7`));
  await box.restart(() => {
    box.env.SIGNALBOX_PREVIOUS_SECRET_KEY = box.env.SIGNALBOX_SECRET_KEY;
    box.env.SIGNALBOX_SECRET_KEY = randomBytes(32).toString("base64");
  });
  await rotateKey(box.services, SYSTEM);
  await box.restart(() => delete box.env.SIGNALBOX_PREVIOUS_SECRET_KEY);
  expect((await remote.ended()).output).toEqual(["[redacted]", 11]);
  broken = false;
  await rawApi(box, "POST", `/v1/runs/${runId}/rerun`, "{}");
  await expect.poll(() => seen).toEqual([{ login: `Bearer ${TOKEN}` }, { next: `Bearer ${TOKEN}` }]);
  await runTask(box, "read-region");
  expect(seen.at(-1)).toMatchObject({ login: `as ${TOKEN}` });
});
