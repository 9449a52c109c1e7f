import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebServiceStandIn } from "../support/platforms/web-service.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, HOSTILE, projectOf, runTask } from "./project.ts";

const PUBLIC_URL = "https://signalbox.example.com";
const text = "{{ params.text }}";

let box: TestSignalbox;
const service = new WebServiceStandIn();
const elsewhere = new WebServiceStandIn();
const job = (settings: object) => ({ http: { connection: "service", ...settings } });
const lastCall = () => service.calls.at(-1)!;

beforeAll(async () => {
  await Promise.all([service.up(), elsewhere.up()]);
  const poll = {
    url: "/exports/{export.id}?key={{ params.secret }}",
    field: "job.phase",
    success: "READY",
    every: "1m",
  };
  const jobs = {
    short: { http: `${service.url}/items/${text}/rows` },
    parts: job({ url: `/items/${text}/rows?a=${text}`, query: { b: text }, form: { c: text } }),
    header: job({ headers: { "x-note": text } }),
    whole: job({ url: text }),
    get: job({ url: "/status" }),
    post: { ...job({ url: "/items", method: "post" }), retries: 1, retryDelay: "0s" },
    tolerant: job({ url: "/items", method: "DELETE", accept: [404] }),
    filtered: job({ url: "/items", method: "DELETE", json: { day: "é" } }),
    discarding: job({ url: "/status", output: false }),
    polled: job({ url: "/exports", method: "POST", poll }),
    called: job({ url: "/jobs", json: { day: "{{ date }}" }, callback: { as: "notify" } }),
  };
  const files = projectOf(jobs, { connections: { service: service.connection } });
  box = await startTestSignalbox({ files, env: { SIGNALBOX_PUBLIC_URL: PUBLIC_URL } });
});
afterAll(async () => {
  await box.stop();
  await Promise.all([service.down(), elsewhere.down()]);
});

function callBack(address: string, body: object) {
  const init = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  return fetch(address.replace(PUBLIC_URL, box.url!), init);
}

test("awkward text stays one piece of a path, a query or a form", async () => {
  const awkward = `../admin?x=1&y=2#${HOSTILE}`;
  expect((await runTask(box, "parts", { text: awkward })).output).toEqual({ ok: true });
  const { path, query, body } = lastCall();
  expect(path.split("/").map(decodeURIComponent)).toEqual(["", "items", awkward, "rows"]);
  expect(Object.fromEntries([...query, ...new URLSearchParams(body)])).toEqual({
    a: awkward,
    b: awkward,
    c: awkward,
  });
  await runTask(box, "short", { text: awkward });
  expect(lastCall().path).toBe(path);
});

test("text that an address or a header cannot carry is refused with the reason", async () => {
  expect((await runTask(box, "parts", { text: ".." })).error).toContain("cannot be part of an address");
  expect((await runTask(box, "header", { text: HOSTILE })).error).toContain(
    "A header cannot carry a line break",
  );
});

test("a connection's credentials go to its own server only", async () => {
  expect((await runTask(box, "whole", { text: elsewhere.url })).error).toContain(
    "not the connection's server",
  );
  service.other = () => ({ status: 302, headers: { location: `${elsewhere.url}/moved` } });
  expect((await runTask(box, "get")).state).toBe("succeeded");
  expect(lastCall().headers.authorization).toBe("Bearer service-token");
  expect(elsewhere.calls.map((call) => call.headers.authorization)).toEqual([undefined]);
});

test("a redirected POST is a failure, never a GET that looks like success", async () => {
  service.other = () => ({ status: 301, headers: { location: "/items/" } });
  expect((await runTask(box, "post")).error).toContain("answered 301: it redirects to /items/");
});

test("a 304 is not called a redirect", async () => {
  service.other = () => ({ status: 304 });
  expect((await runTask(box, "post")).error).toMatch(/answered 304$/);
});

test.each([
  [400, 1, /answered 400: no such day/],
  [500, 2, /answered 500: no such day/],
  [504, 1, /^Outcome unknown/],
])("a POST answered with %i is sent %i times", async (status, sent, error) => {
  service.other = () => ({ status, body: { error: { message: "no such day" } } });
  const before = service.calls.length;
  expect((await (await begin(box, "post")).ended()).error).toMatch(error);
  expect(service.calls.length - before).toBe(sent);
});

test("a server that stays unavailable fails the attempt after a minute, with the cause", async () => {
  service.other = () => ({ status: 503, body: "maintenance" });
  expect((await (await begin(box, "get")).ended(20_000)).error).toMatch(
    /^127.0.0.1:\d+ answered 503: maintenance/,
  );
});

test("an accepted status is no failure", async () => {
  service.other = () => ({ status: 404 });
  expect((await runTask(box, "tolerant")).state).toBe("succeeded");
});

test("a reply too large to keep says how to do without it", async () => {
  service.other = () => ({ body: "x".repeat(6_000_000) });
  expect((await runTask(box, "get")).error).toContain('"output: false"');
  expect((await runTask(box, "discarding")).state).toBe("succeeded");
});

test("polling follows the reply's own fields, and stores no secret", async () => {
  let phase = "building";
  service.other = ({ method }) => ({
    body: method === "POST" ? { export: { id: "a/1" } } : { job: { phase } },
  });
  const run = await begin(box, "polled", { secret: "export-key" });
  const waiting = await run.until(
    async () => (await run.task()).waitingFor?.includes("job.phase is building"),
    60_000,
  );
  expect([lastCall().path, lastCall().query.get("key")]).toEqual(["/exports/a%2F1", "export-key"]);
  expect(JSON.stringify(waiting)).not.toContain("export-key");
  phase = "ready";
  expect((await run.ended(60_000)).output).toEqual({ job: { phase } });
});

test("a callback ends the task at once, and only its signed address is believed", async () => {
  const run = await begin(box, "called");
  await run.suspended();
  const address = service.jobs.at(-1)!.input.notify;
  expect(lastCall().headers["signalbox-callback-url"]).toBe(address);
  const altered = address.slice(0, -20) + "A".repeat(20);
  expect((await callBack(altered, { status: "succeeded" })).status).toBe(404);
  await callBack(address, { status: "running" });
  await run.until(async () => (await run.task()).waitingFor?.includes("status is running"), 0);
  expect((await callBack(address, { status: "succeeded", rows: 3 })).status).toBe(200);
  expect((await run.ended(0)).output).toEqual({ status: "succeeded", rows: 3 });
});

test("a callback that arrives before the reply is not lost", async () => {
  service.nextStartReply = "withheld";
  service.onStart = (started) => {
    void callBack(started.input.notify, { status: "failed", error: "disk full" }).then(() =>
      service.releaseReplies(),
    );
  };
  expect(await runTask(box, "called")).toMatchObject({ state: "failed", error: "disk full" });
});

test("a DELETE's body arrives, with its length", async () => {
  service.other = () => ({ body: {} });
  expect((await runTask(box, "filtered")).state).toBe("succeeded");
  expect(lastCall()).toMatchObject({ body: '{"day":"é"}', headers: { "content-length": "12" } });
});

test.each([
  ["gzip", gzipSync],
  ["br", brotliCompressSync],
  ["deflate", deflateSync],
])("a reply that is packed with %s unasked is unpacked", async (encoding, pack) => {
  service.other = () => ({ headers: { "content-encoding": encoding }, body: pack('{"rows":3}') });
  expect((await runTask(box, "get")).output).toEqual({ rows: 3 });
});

test("a reply is read in the character set that it names", async () => {
  const headers = { "content-type": "text/plain; charset=ISO-8859-1" };
  service.other = () => ({ headers, body: Buffer.from("Málaga", "latin1") });
  expect((await runTask(box, "get")).output).toBe("Málaga");
});

test("a reply that is not text is refused rather than stored as garbage", async () => {
  service.other = () => ({ headers: { "content-type": "application/zip" }, body: gzipSync("rows") });
  expect((await runTask(box, "get")).error).toMatch(/succeeded, but its reply is not text.*output: false/);
  expect((await runTask(box, "discarding")).state).toBe("succeeded");
});
