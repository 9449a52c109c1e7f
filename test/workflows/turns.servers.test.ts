import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { start } from "../scheduling/world.ts";

test("across three replicas, runs and their reruns each get a turn, and never two at once", async () => {
  let [working, most] = [0, 0];
  const pipelines = ["a", "b", "c"].map((name) =>
    pipeline({ name, tags: ["db"] }, ({ task }) => {
      const turn = task("turn", { wait: { idle: "tag:db", every: "1s" } });
      task("work", { needs: [turn] }, async ({ run }) => {
        most = Math.max(most, ++working);
        await sleep(100);
        working--;
        if (run.generation === 1) throw new Error("told to fail");
      });
    }),
  );
  const first = await start({ pipelines, servers: true, now: "real" });
  const boxes = [first, await start({ share: first }), await start({ share: first })];
  const ends = await Promise.all(
    ["a", "b", "c", "b", "a", "c"].map(async (name, index) => {
      const box = boxes[index % 3]!;
      const { id } = await box.finished((await box.trigger(name)).id);
      await rerun(box.services, SYSTEM, { runIds: [id] });
      return (await box.finished(id)).state;
    }),
  );
  expect(ends).toEqual(Array(6).fill("succeeded"));
  expect(most).toBe(1);
});
