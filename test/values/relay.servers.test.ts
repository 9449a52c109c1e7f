import fc from "fast-check";
import { LosslessNumber, parse, stringify } from "lossless-json";
import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { runTask } from "../jobs/project.ts";
import { serverStorage } from "../support/database.ts";
import { WebServiceStandIn } from "../support/platforms/web-service.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { startSlack, type TestSlack } from "../support/slack.ts";
import { dumpOf, rawApi } from "./setup.ts";

// Each ends in a mark that no encoding changes, so that one search finds it in any spelling.
const CONFIGURED = 'conf"ig\\ü/é+Zq81Lk7';
const GIVEN = "giv'en 密钥&Wd52Hp9";
const MARKS = /Zq81Lk7|Wd52Hp9/;

const PYTHON = `
import decimal, json
def relay(value):
    print(json.dumps(value), value)
    return value
def mean():
    return {"rows": [{"mean": 1.5}, {"mean": float("nan")}]}
def exact(value):
    return [type(each).__name__ for each in value], value
`;

const web = await new WebServiceStandIn().up();
const arrived = new Map<number, unknown[]>();
let warehouse: Awaited<ReturnType<typeof serverStorage>>;
let slack: TestSlack;
let box: TestSignalbox;

const params = { value: { type: "json" }, token: { type: "secret" } } as const;
const relay = pipeline({ name: "relay", on: ["sent"], params, owners: ["U0OWNER"] }, ({ task }) => {
  task("script", {
    env: { VALUE: "{{ params.value }}" },
    script: 'printf %s "$VALUE" | tee "$SIGNALBOX_OUTPUT"',
  });
  task("python", { python: { call: "relay:relay", args: ["{{ tasks.script.output }}"] } });
  const sql = task("sql", {
    sql: {
      connection: "warehouse",
      query: "select $1::json as cell",
      values: ["{{ tasks.python.output | json }}"],
    },
  });
  const http = task("http", { needs: [sql], http: { url: web.url, json: "{{ tasks.sql.output[0].cell }}" } });
  const code = task(
    "code",
    { inputs: { http }, retries: 1, retryDelay: "0s" },
    async ({ inputs, checkpoint }) => {
      if (checkpoint.value) return checkpoint.value;
      await checkpoint.save(inputs.http as never);
      throw new Error("Try again from the checkpoint.");
    },
  );
  task("last", { inputs: { code } }, ({ run, inputs, params, log, progress }) => {
    arrived.set(run.id, [params.value, inputs.code, params.token]);
    const text = `${params.token} ${stringify(inputs.code)}`;
    log(text);
    progress(text);
    throw new Error(text);
  });
});

beforeAll(async () => {
  [slack, warehouse] = await Promise.all([startSlack(), serverStorage()]);
  web.other = ({ body }) => ({ body });
  const connections = {
    warehouse: { type: "postgres", url: { env: "WAREHOUSE_URL" } },
    partner: { ...web.connection, token: { env: "PARTNER" } },
  };
  const cells = `select '{"id": 9007199254740993}'::jsonb as doc, array[0.1234567890123456789012, 1.10] as prices,
    array[1, 9007199254740993]::bigint[] as ids, array['[9007199254740993]']::jsonb[] as docs, $1::numeric::text as bound`;
  const yaml = `
name: mean
tasks: { job: { python: "relay:mean" } }
---
name: exact
tasks: { job: { python: { call: "relay:exact", args: [[9007199254740993, 0.1234567890123456789012, 0.1]] } } }
---
name: cells
params: { id: { type: number, default: 9007199254740993 } }
tasks: { job: { sql: { connection: warehouse, query: ${JSON.stringify(cells)}, values: ["{{ params.id }}"] } } }
`;
  box = await startTestSignalbox({
    files: {
      "signalbox.yml": JSON.stringify({ connections, channels: { alerts: "C0GENERAL" } }),
      "pipelines/all.yml": yaml,
      "relay.py": PYTHON,
    },
    pipelines: [relay],
    env: { ...slack.env, WAREHOUSE_URL: warehouse.env.DATABASE_URL, PARTNER: CONFIGURED },
  });
});
afterAll(async () => {
  await box.stop();
  await Promise.all([web.down(), slack.close(), warehouse.drop()]);
});

const text = fc.string({
  unit: fc.oneof(
    fc.string({ unit: "binary", maxLength: 2 }),
    fc.string({ unit: "grapheme", maxLength: 2 }),
    fc.constantFrom(
      "\0",
      '"',
      "\\",
      "\r\n",
      "{{ date }}",
      "$1",
      "Ελλάδα",
      "مرحبا",
      "東京",
      CONFIGURED,
      GIVEN,
    ),
  ),
  maxLength: 5,
});
const digits = fc.bigInt({ min: -(10n ** 40n), max: 10n ** 40n }).map(String);
const number = fc.oneof(
  fc.integer(),
  fc.double({ noNaN: true, noDefaultInfinity: true }).filter((value) => !Number.isInteger(value)),
  digits.map((whole) => new LosslessNumber(whole)),
  digits.map((whole) => new LosslessNumber(`${whole}.12345678901234567891`)),
);
const { list } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, text, number, fc.boolean(), fc.constant(null), tie("list"), tie("map")),
  list: fc.array(tie("value"), { minLength: 1, maxLength: 6 }),
  map: fc.dictionary(fc.oneof(text, fc.constant("__proto__")), tie("value"), { maxKeys: 4 }),
}));

test("random JSON passes unchanged through every kind of task, and its secrets show nowhere", async () => {
  const values = fc.sample(list, { seed: 14, numRuns: 24 });
  for (const kind of [/\\u0000/, /\d{30}[,\]}]/, /\.12345678901234567891/, /Zq81Lk7/, /Wd52Hp9/, /東京/])
    expect(stringify(values)).toMatch(kind);
  const shown: string[] = [];
  const ids: number[] = [];
  for (const [index, value] of values.entries()) {
    const given = { value, token: GIVEN };
    const reply = await (index % 2
      ? rawApi(box, "POST", "/v1/events", stringify({ name: "sent", id: index, payload: given }))
      : rawApi(box, "POST", "/v1/pipelines/relay/runs", stringify({ params: given })));
    const { id, runs } = parse(reply) as { id?: string; runs?: { id: string }[] };
    ids.push(Number(id ?? runs![0]!.id));
    shown.push(reply);
  }
  for (const [index, id] of ids.entries()) {
    await box.finished(id);
    const run = await rawApi(box, "GET", `/v1/runs/${id}`);
    expect(stringify(arrived.get(id)), run).toBe(stringify([values[index], values[index], GIVEN]));
    shown.push(run);
    for (const task of ["script", "python", "last"])
      shown.push(await rawApi(box, "GET", `/v1/runs/${id}/logs?task=${task}`));
  }
  await box.advance(10 * 60_000);
  await slack.message("C0GENERAL", /\[redacted\]/);
  shown.push(await rawApi(box, "GET", "/v1/incidents"), JSON.stringify(slack.calls), await dumpOf(box));
  for (const place of shown) expect(place.split("\n").filter((line) => MARKS.test(line))).toEqual([]);
});

test("a NaN from Python fails the task by its field", async () => {
  expect((await runTask(box, "mean")).error).toMatch(/^ValueError: .*rows\[1\]\.mean is NaN/);
});

test("Python gets a long number as an int or a float, and gives it back whole", async () => {
  const { runId } = await runTask(box, "exact");
  expect(await rawApi(box, "GET", `/v1/runs/${runId}`)).toMatch(
    /"output":\[\["int","LongFloat","float"\],\[9007199254740993,0.1234567890123456789012,0.1\]\]/,
  );
});

test("SQL keeps every digit in JSON cells, in arrays and in what is bound", async () => {
  const { runId } = await runTask(box, "cells");
  expect(await rawApi(box, "GET", `/v1/runs/${runId}`)).toContain(
    '"output":[{"doc":{"id":9007199254740993},"prices":["0.1234567890123456789012","1.10"],' +
      '"ids":[1,"9007199254740993"],"docs":[[9007199254740993]],"bound":"9007199254740993"}]',
  );
});
