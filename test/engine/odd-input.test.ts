import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";

let box: TestSignalbox;
let api: ReturnType<typeof apiOf>;

beforeAll(async () => {
  box = await startTestSignalbox({
    pipelines: [
      pipeline({ name: "keyed", params: { customer: {} } }, ({ task }) => {
        const first = task("first", async () => {});
        task(
          "then",
          { needs: [first], concurrency: 1, concurrencyKey: "{{ params.customer }}" },
          async () => {},
        );
      }),
      pipeline({ name: "counted", on: "count", params: { n: { type: "number", default: 1 } } }, ({ task }) =>
        task("work", async () => {}),
      ),
      pipeline({ name: "daily", period: "day", start: "2027-06-01" }, ({ task }) =>
        task("arrived", { event: "file" }),
      ),
    ],
  });
  api = apiOf(box);
});
afterAll(() => box.stop());

test.each([
  ["a NUL", "a\0b"],
  ["half an emoji", "a\ud83d"],
  ["very long text", "x".repeat(300_000)],
])("%s is refused wherever text is taken", async (_, text) => {
  const { id } = await box.trigger("keyed", { params: { customer: "plain" } });
  const calls: [string, object][] = [
    ["pipelines/keyed/runs", { params: { customer: text } }],
    ["pipelines/keyed/runs", { params: { customer: "a" }, idempotencyKey: text }],
    ["pipelines/keyed/runs", { params: { customer: "a" }, why: text }],
    ["pipelines/daily/backfill", { from: "2027-01-01", to: "2027-01-01", why: text }],
    [`runs/${id}/cancel`, { why: text }],
    [`runs/${id}/mark`, { state: "failed", why: text }],
    [`runs/${id}/rerun`, { idempotencyKey: text }],
    ["events", { name: "count", id: text }],
    ["events", { name: "count", id: "1", payload: { n: text } }],
    ["pauses", { target: "keyed", why: text }],
  ];
  for (const [path, body] of calls) {
    const { status, body: reply } = await api("POST", `/v1/${path}`, body);
    expect([path, status, reply.error?.message]).toEqual([
      path,
      expect.toBeOneOf([400, 413]),
      expect.stringMatching(/NUL|Too big|KiB/),
    ]);
  }
});

test("a concurrency key that is cut in the middle of an emoji still lets its task run", async () => {
  const { id } = await box.trigger("keyed", { params: { customer: `a${"🚲".repeat(150)}` } });
  expect((await box.finished(id)).state).toBe("succeeded");
});

test("an event with an unusable value makes a failed run, which cannot be rerun on its defaults", async () => {
  const { body } = await api("POST", "/v1/events", {
    name: "count",
    id: "2",
    payload: { n: `a${"🚲".repeat(40)}` },
  });
  expect(body.runs).toMatchObject([{ state: "failed", reason: expect.stringContaining("is not a number") }]);
  expect(await api("POST", `/v1/runs/${body.runs[0].id}/rerun`, {})).toMatchObject({
    status: 409,
    body: { error: { message: expect.stringContaining("trigger a new one") } },
  });
});

test.each(["0000-01-01T00:00:00Z", "0050-06-01T00:00:00Z", "9999-12-31T23:00:00Z"])(
  "the time %s is answered without an internal error",
  async (time) => {
    const date = time.slice(0, 10);
    const calls: [string, object][] = [
      ["events", { name: "file", id: time, at: time }],
      ["pipelines/daily/runs", { slot: time }],
      ["pipelines/daily/backfill", { from: date, to: date, dryRun: true }],
    ];
    for (const [path, body] of calls)
      expect([path, (await api("POST", `/v1/${path}`, body)).status]).toEqual([
        path,
        expect.toBeOneOf([200, 400]),
      ]);
  },
);
