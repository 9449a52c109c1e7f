import { readFile } from "node:fs/promises";
import { Ajv2020 } from "ajv/dist/2020.js";
import { afterAll, expect, test } from "vitest";
import { routes } from "../support/built-in.ts";
import { LIMITS } from "../../src/model/limits.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox, writeFiles } from "../support/signalbox.ts";
import { files } from "./project.ts";

const box = await startTestSignalbox({ files });
afterAll(() => box.stop());
const send = apiOf(box);
const { body: document } = await send("GET", "/v1/openapi.json", undefined, null);
const ajv = new Ajv2020({ strict: false, validateFormats: false });

/** Every reply in this file is also held against what the OpenAPI document promises. */
async function api(method: string, path: string, body?: unknown) {
  const reply = await send(method, path, body);
  const template = Object.keys(document.paths).find((each) =>
    new RegExp(`^${each.replace(/\{\w+\}/g, "[^/]+")}(\\?|$)`).test(path),
  );
  const promised =
    reply.status === 200
      ? document.paths[template!][method.toLowerCase()].responses[200]
      : document.components.responses.Error;
  ajv.validate(promised.content["application/json"].schema, reply.body);
  expect(ajv.errors ?? []).toEqual([]);
  return reply;
}

test("a triggered run can be read back with its tasks, outputs and log", async () => {
  const { body: started } = await api("POST", "/v1/pipelines/greet/runs", { params: { city: "Lisbon" } });
  expect(started).toMatchObject({
    id: expect.stringMatching(/^\d+$/),
    slot: null,
    partition: null,
    created: true,
  });
  expect(started.tasks).toMatchObject([{ name: "say", state: "queued", attempts: 0 }]);
  await box.finished(Number(started.id));
  expect((await api("GET", `/v1/runs/${started.id}`)).body).toMatchObject({
    state: "succeeded",
    date: "2027-02-01",
    generation: 1,
    createdAt: "2027-02-01T00:00:00.000Z",
    tasks: [{ name: "say", state: "succeeded", attempts: 1, output: { said: true }, error: null }],
  });
  expect((await api("GET", `/v1/runs/${started.id}/logs`)).body).toMatchObject({
    task: "say",
    text: "hello Lisbon\n",
  });
});

test("the same idempotency key gives the same run, and a secret parameter is never sent back", async () => {
  const request = { params: { city: "Porto", password: "hunter2-hunter2" }, idempotencyKey: "once" };
  const replies = await Promise.all([1, 2, 3].map(() => api("POST", "/v1/pipelines/greet/runs", request)));
  expect(new Set(replies.map(({ body }) => body.id)).size).toBe(1);
  expect(replies.filter(({ body }) => body.created)).toHaveLength(1);
  expect(JSON.stringify([replies, await api("GET", "/v1/runs"), await api("GET", "/v1/audit")])).not.toMatch(
    /hunter2|sealed/,
  );
});

test("lists page by cursor, leave tasks out, and take an empty filter as none", async () => {
  const first = await api("GET", "/v1/runs?pipeline=greet&state=&date=&limit=1&cursor=");
  const second = await api("GET", `/v1/runs?pipeline=greet&limit=1&cursor=${first.body.next}`);
  expect([first, second].map(({ body }) => body.runs[0].params.city)).toEqual(["Porto", "Lisbon"]);
  expect(second.body.next).toBeNull();
  expect(first.body.runs[0]).not.toHaveProperty("tasks");
});

test("a failure is explained, previewed and rerun with its dependants, and the old log stays readable", async () => {
  await writeFiles(box.dir, { broken: "" });
  await box.moveTo("2027-02-01T02:00:00Z");
  await box.settle();
  const [ingest] = (await api("GET", "/v1/runs?pipeline=ingest&state=failed")).body.runs;
  const [report] = (await api("GET", "/v1/pipelines/report/runs")).body.runs;
  expect(JSON.stringify((await api("GET", `/v1/runs/${report.id}/why`)).body.causes)).toContain(
    "no route to warehouse",
  );

  await writeFiles(box.dir, { broken: null });
  await box.advance(60_000);
  const preview = await api("POST", `/v1/runs/${ingest.id}/rerun`, { downstream: true, dryRun: true });
  expect(preview.body.runs).toMatchObject([{ pipeline: "ingest", state: "failed" }, { pipeline: "report" }]);
  await api("POST", `/v1/runs/${ingest.id}/rerun`, { downstream: true });
  await box.settle();
  expect((await api("GET", `/v1/runs?ids=${ingest.id},${report.id}`)).body.runs).toMatchObject([
    { state: "succeeded", generation: 2 },
    { state: "succeeded" },
  ]);
  const log = async (query: string) => (await api("GET", `/v1/runs/${ingest.id}/logs?${query}`)).body;
  expect(await log("task=load")).toMatchObject({ generation: 2, text: "loading\n", error: null });
  expect((await log("task=load&generation=1")).error).toContain("no route to warehouse");
  expect(await log("task=FETCH")).toMatchObject({ generation: 1, text: "fetched 2027-02-01\n" });
  expect((await log("task=lod")).error.message).toContain('Did you mean "load"?');
});

test("a backfill falls into place in the history, and lineage shows both sides", async () => {
  const { body } = await api("POST", "/v1/pipelines/ingest/backfill", {
    from: "2027-01-30",
    to: "2027-01-31",
  });
  expect(body.runs).toHaveLength(2);
  await box.settle();
  expect((await api("GET", "/v1/pipelines/ingest/history?limit=2")).body).toMatchObject({
    runs: [{ date: "2027-02-01" }, { date: "2027-01-31" }],
    next: { date: "2027-02-02" },
    succeeded: 2,
  });
  expect((await api("GET", "/v1/pipelines/report/lineage")).body).toMatchObject({
    nodes: [
      { name: "report", side: "self" },
      { name: "ingest", side: "upstream", distance: 1, latest: { date: "2027-02-01" } },
    ],
    edges: [{ from: "ingest", to: "report" }],
  });
});

test("runs can be cancelled and marked, and the audit trail says who and why", async () => {
  const { id } = (await api("POST", "/v1/pipelines/hold/runs")).body;
  await api("POST", `/v1/runs/${id}/cancel`, { why: "not needed" });
  expect((await box.finished(Number(id))).state).toBe("cancelled");
  expect((await api("POST", `/v1/runs/${id}/mark`, { state: "succeeded" })).body.state).toBe("succeeded");
  expect((await api("GET", "/v1/audit?subject=hold")).body.entries).toMatchObject([
    { action: "mark" },
    { action: "cancel", actor: "token:environment", why: "not needed", runId: id },
    { action: "trigger" },
  ]);
});

test("events, partitions and pauses go through", async () => {
  const event = { name: "orders", id: 7, at: "2027-02-01T05:30:00+05:30" };
  expect((await api("POST", "/v1/events", event)).body).toMatchObject({ runs: [{ pipeline: "landed" }] });
  expect((await api("POST", "/v1/events", event)).body).toEqual({
    duplicate: true,
    runs: [],
    notStarted: [],
  });
  await api("PUT", "/v1/partitions/region/eu", { timezone: "Europe/Paris", values: { tier: 1 } });
  await api("PUT", "/v1/partitions/region/eu", { active: false });
  expect((await api("GET", "/v1/partitions/region")).body.partitions).toMatchObject([
    { key: "eu", timezone: "Europe/Paris", values: { tier: 1 }, active: false },
  ]);
  expect((await api("POST", "/v1/pauses", { target: "ingest" })).body.threatened).toMatchObject([
    { pipeline: "report" },
  ]);
  expect((await api("GET", "/v1/pauses")).body.pauses).toHaveLength(1);
  await api("POST", "/v1/pauses/resume", { target: "ingest" });
  expect((await api("GET", "/v1/pauses")).body.pauses).toEqual([]);
});

const RUNS = "/v1/pipelines/greet/runs";
test.each([
  ["a mistyped pipeline", "POST", "/v1/pipelines/gret/runs", {}, 404, 'Did you mean "greet"?'],
  ["a mistyped field", "POST", RUNS, { param: {} }, 400, 'Did you mean "params"?'],
  ["a missing parameter", "POST", RUNS, {}, 400, "city"],
  ["a missing field", "POST", "/v1/events", { name: "orders" }, 400, '"id" is required'],
  [
    "broken JSON",
    "POST",
    RUNS,
    '{"params": {"password": hunter2}}',
    400,
    /^The body is not a valid JSON object/,
  ],
  ["a list for a body", "POST", RUNS, [], 400, "expected object"],
  ["a time with no offset", "POST", RUNS, { slot: "2027-02-01 02:00" }, 400, "with its offset"],
  ["a NUL", "POST", RUNS, { params: { city: "a\0b" } }, 400, "NUL"],
  ["a NUL in a key", "PUT", "/v1/partitions/region/us", { values: { "a\0": 1 } }, 400, "NUL"],
  ["half a surrogate pair", "POST", RUNS, { params: { city: "\ud800" } }, 400, "Unicode"],
  ["deep nesting", "POST", RUNS, `{"params":${"[".repeat(500_000)}${"]".repeat(500_000)}}`, 413, "nested"],
  ["a huge body", "POST", RUNS, { why: "x".repeat(LIMITS.requestBytes) }, 413, "limit"],
  [
    "an impossible date",
    "POST",
    "/v1/pipelines/ingest/backfill",
    { from: "2027-02-30", to: "2027-03-01" },
    400,
    "date",
  ],
  ["a page too long", "GET", "/v1/runs?limit=1001", undefined, 400, "1000"],
  ["an unknown state", "GET", "/v1/runs?state=done", undefined, 400, "succeeded"],
  ["an id that is no number", "GET", "/v1/runs/abc", undefined, 404, 'no run "abc"'],
  ["an id too large", "GET", `/v1/runs/${"9".repeat(30)}`, undefined, 404, "no run"],
  ["a broken escape", "GET", "/v1/runs/%E0", undefined, 400, "decode"],
  ["the wrong method", "GET", "/v1/events", undefined, 405, "POST"],
  ["an unknown path", "GET", "/v1/run", undefined, 404, 'Did you mean "/v1/runs"?'],
])("%s is refused with its cause", async (_name, method, path, body, status, message) => {
  const before = (await box.runs()).length;
  const reply = await api(method, path, body);
  expect(reply).toMatchObject({
    status,
    body: { error: { message: expect.toSatisfy((text: string) => !text.includes("hunter2")) } },
  });
  expect(reply.body.error.message).toMatch(message);
  expect(await box.runs()).toHaveLength(before);
});

test("health is open and names each part", async () => {
  for (const path of ["/healthz", "/readyz"]) {
    expect(await send("GET", path, undefined, null)).toMatchObject({
      status: 200,
      body: { ok: true, checks: { database: { ok: true }, queue: { ok: true } } },
    });
  }
});

test("the manual lists every call", async () => {
  const manual = await readFile(new URL("../../docs/api.md", import.meta.url), "utf8");
  const calls = Object.values(routes).flatMap((group) =>
    group.map(({ method, path }) => `${method.toUpperCase()} ${path}`),
  );
  expect(calls.filter((call) => !manual.includes(`\`${call}\``))).toEqual([]);
});
