import { expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { makeGates } from "../support/gates.ts";
import { recorder, start } from "./world.ts";

test("a pool with a thousand urgent tasks waiting does not hold up an idle one", async () => {
  const gates = makeGates();
  const fan = (name: string, count: number, pool: string, priority: "high" | "low") =>
    pipeline({ name, priority }, ({ task }) => {
      for (let n = 0; n < count; n++)
        task(`t${n}`, { pool }, ({ signal }) => gates.pass(`${name} ${n}`, signal));
    });
  const box = await start({
    files: { "signalbox.yml": "pools: { x: 20, y: 20 }" },
    pipelines: [
      fan("holder", 19, "x", "low"),
      fan("urgent", 1000, "x", "high"),
      fan("idle", 100, "y", "low"),
    ],
  });
  const inside = () =>
    ["holder", "urgent", "idle"].map((name) => gates.inside().filter((each) => each.startsWith(name)).length);
  await box.trigger("holder");
  await expect.poll(inside).toEqual([19, 0, 0]);
  await Promise.all([box.trigger("urgent"), box.trigger("idle")]);
  await expect.poll(inside).toEqual([19, 1, 20]);
});

test("places that come free are kept for an urgent task that needs two, ahead of a stream of small ones", async () => {
  const { define } = recorder();
  const gates = makeGates();
  let count = 0;
  const box = await start({
    files: { "signalbox.yml": "pools: { pair: 2 }" },
    pipelines: [
      define("small", { priority: "low" }, () => gates.pass(`small ${++count}`), { pool: "pair" }),
      define("large", { priority: "high" }, () => gates.pass("large"), { pool: "pair", poolSlots: 2 }),
    ],
  });
  const succeeded = async () => (await box.runs("small")).filter((run) => run.state === "succeeded").length;
  for (let n = 0; n < 4; n++) await box.trigger("small");
  await gates.reached("small 2");
  await box.trigger("large");
  await gates.open("small 1");
  await expect.poll(succeeded).toBe(1);
  await box.trigger("small");
  await box.tick();
  await gates.open("small 2");
  await gates.reached("large");
  expect(gates.entered).toEqual(["small 1", "small 2", "large"]);
  gates.openAll();
  await expect.poll(succeeded).toBe(5);
});
