import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebServiceStandIn } from "../support/platforms/web-service.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, projectOf } from "./project.ts";

const PAGE = readFileSync(new URL("../../docs/job-types.md", import.meta.url), "utf8");
const EXAMPLE = /```ts\n(\/\/ pipelines\/render-farm\.ts\n.*?)```/s.exec(PAGE)![1]!;

let box: TestSignalbox;
const farm = new WebServiceStandIn();
const renders = new Map<string, { scene: string; state: string; error?: string }>();

beforeAll(async () => {
  farm.other = ({ method, path, body }) => {
    if (method === "PUT" && !renders.has(path)) renders.set(path, { ...JSON.parse(body), state: "running" });
    if (method === "DELETE") renders.delete(path);
    return { body: renders.get(path) ?? {} };
  };
  const connections = { farm: { type: "render-farm", url: (await farm.up()).url } };
  const jobs = { maps: { render: { connection: "farm", scene: "map-{{ date }}" } } };
  box = await startTestSignalbox({
    files: { ...projectOf(jobs, { connections }), "pipelines/render-farm.ts": EXAMPLE },
  });
});
afterAll(async () => {
  await box.stop();
  await farm.down();
});

async function rendering() {
  const run = await begin(box, "maps");
  await run.until(async () => (await run.task()).handle, 0);
  return { run, render: [...renders.values()].at(-1)! };
}

test("the job type in the docs takes under 40 lines", () => {
  expect(EXAMPLE.split("\n").length).toBeLessThan(40);
});

test("it succeeds, fails with the cause and is cancelled", async () => {
  const good = await rendering();
  good.render.state = "done";
  expect([good.render.scene, (await good.run.ended()).state]).toEqual(["map-2027-02-01", "succeeded"]);

  const bad = await rendering();
  Object.assign(bad.render, { state: "failed", error: "out of memory" });
  expect((await bad.run.ended()).error).toBe("out of memory");

  const unwanted = await rendering();
  await unwanted.run.cancel();
  expect([(await unwanted.run.ended()).state, renders.size]).toEqual(["cancelled", 2]);
});

test("every pipeline and connection on the page is valid", async () => {
  const blocks = [...PAGE.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text!);
  const tasks = blocks.filter((text) => text.startsWith("tasks:"));
  const connections = blocks
    .filter((text) => text.startsWith("connections:"))
    .join("")
    .replaceAll("connections:\n", "");
  await box.edit({
    "signalbox.yml": `connections:\n${connections}`,
    "pipelines/all.yml": tasks
      .map((text, index) => `name: example-${index}\nperiod: day\n${text}`)
      .join("---\n"),
  });
  expect(box.services.project.problems.filter(({ severity }) => severity === "error")).toEqual([]);
  expect(box.services.project.pipelines.filter(({ name }) => name.startsWith("example-"))).toHaveLength(
    tasks.length,
  );
  expect(tasks.length).toBeGreaterThan(9);
});

test("work that ends well just as it times out is not done a second time", async () => {
  await box.edit({
    ...projectOf({ late: { slow: {}, timeout: "1m", retries: 2, retryDelay: "0s" } }),
    "pipelines/slow.ts": `import { defineJobType, z } from "signalbox";
      export default defineJobType({ name: "slow", schema: z.object({}), start: ({ signal, log }) =>
        new Promise((resolve) => (signal.addEventListener("abort", () => resolve({ state: "succeeded" })), log("begun"))) });`,
  });
  const run = await begin(box, "late");
  await run.until(async () => (await run.task())?.worker && (await run.log()).includes("begun"), 0);
  expect(await run.ended(60_000)).toMatchObject({
    state: "failed",
    attempts: 1,
    error: expect.stringMatching(/^Timed out.*then reported success/),
  });
});
