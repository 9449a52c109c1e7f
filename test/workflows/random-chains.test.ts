import { expect, test } from "vitest";
import { runTrial } from "../../src/definitions/trial/trial.ts";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { start } from "../scheduling/world.ts";

const ITEMS = [0, 1, 2, 3];

test("random chains end as their trials do, and a rerun mends them", async () => {
  let state = 20_270_201;
  const below = (limit: number): number => (state = (state * 48_271) % 2_147_483_647) % limit;
  const failing = new Set<string>();
  const pipelines = Array.from({ length: 25 }, (_, n) =>
    pipeline({ name: `chain-${n}` }, ({ task }) => {
      const work = (context: { task: string }): string => {
        if (failing.has(`${n} ${context.task}`)) throw new Error("told to fail");
        return context.task;
      };
      task("side", work);
      task("m0", { forEach: ITEMS, concurrency: 1 + below(3), onFailure: below(4) ? "fail" : "warn" }, work);
      for (const step of [1, 2, 3, 4]) {
        const options = {
          follows: `m${below(step)}`,
          if: (["success", "success", "always", "failure"] as const)[below(4)],
          needs: below(4) ? [] : [below(2) ? "side" : "m0"],
          when: below(4) ? undefined : "{{ item != 2 }}",
        };
        task(`m${step}`, options, work);
      }
      task("end", { needs: ["m3", "m4"] }, work);
      for (let count = below(4); count > 0; count--) failing.add(`${n} m${below(5)}[${below(4)}]`);
      if (!below(8)) failing.add(`${n} side`);
    }),
  );
  const box = await start({ pipelines });
  const names = pipelines.map((_, n) => `chain-${n}`);
  const runs = await Promise.all(names.map((name) => box.trigger(name)));
  const summary = (tasks: Record<string, { state: string; output: unknown }>) =>
    Object.fromEntries(Object.entries(tasks).map(([name, one]) => [name, [one.state, one.output]]));
  const failed: number[] = [];
  for (const { id, pipeline: name } of runs) {
    const trial = await runTrial(box.services.project, name, {});
    expect((await box.finished(id)).state, name).toBe(trial.state);
    expect(summary(await box.tasks(id)), name).toEqual(summary(trial.tasks));
    if (trial.state === "failed") failed.push(id);
  }
  failing.clear();
  await rerun(box.services, SYSTEM, { runIds: failed });
  for (const id of failed) expect((await box.finished(id)).state).toBe("succeeded");
});
