import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, runTask } from "./project.ts";

const load = async () => {
  throw new Error("no depot");
};
const CODE: Record<string, () => unknown> = {
  "returns-error": () => load().catch((error: unknown) => error),
  "returns-response": () => new Response("busy", { status: 503 }),
  generator: async function* () {
    yield await load();
  },
  unawaited: () => [1, 2].map(load),
  "unawaited-member": () => ({ rows: load() }),
  "unawaited-fine": () => [Promise.resolve(1)],
  deaf: () => new Promise(() => {}),
};

let box: TestSignalbox;

beforeAll(async () => {
  const pipelines = Object.entries(CODE).map(([name, code]) =>
    pipeline({ name }, ({ task }) => task("job", { timeout: "10s" }, code)),
  );
  box = await startTestSignalbox({ pipelines });
});
afterAll(() => box.stop());

test.each([
  ["returns-error", "no depot"],
  ["returns-response", "HTTP 503"],
  ["generator", "generator"],
  ["unawaited", "no depot"],
  ["unawaited-member", "no depot"],
])("a function whose result holds a failure, or work not done, fails: %s", async (name, error) => {
  expect(await runTask(box, name)).toMatchObject({ state: "failed", error: expect.stringContaining(error) });
});

test("promises in a result are waited for", async () => {
  expect((await runTask(box, "unawaited-fine")).output).toEqual([1]);
});

test("a function that ignores its timeout is said to be still running", async () => {
  const run = await begin(box, "deaf");
  await run.until(async () => (await run.task()).state === "running", 0);
  await box.advance(10_000);
  expect((await run.ended(0)).error).toMatch(/timed out/i);
  expect(await run.log()).toContain("may still be running");
});
