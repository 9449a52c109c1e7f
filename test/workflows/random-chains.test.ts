import { expect, test } from "vitest";
import { runTrial } from "../../src/definitions/trial/trial.ts";
import { pipeline, type TaskContext } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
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

test.each([1, 2, 3])(
  "after failures, cancels and reruns, no item rests on a replaced one (seed %i)",
  async (seed) => {
    let state = 20_270_201 * seed;
    const below = (limit: number): number => (state = (state * 48_271) % 2_147_483_647) % limit;
    const STEPS = [0, 1, 2, 3, 4];
    const faults = new Map<string, "fail" | "cancel">();
    const lists = new Map<string, number[]>();
    let serial = 0;
    async function work({ run, task, followed }: TaskContext): Promise<{ own: number; read: unknown }> {
      const fault = faults.get(`${run.pipeline} ${task}`);
      if (fault === "cancel") await cancel(box.services, SYSTEM, { runId: run.id });
      if (fault === "fail") throw new Error("told to fail");
      return { own: ++serial, read: followed?.output ?? null };
    }
    const shapes = Array.from({ length: 12 }, (_, n) => ({
      name: `chain-${n}`,
      steps: STEPS.slice(1).map((step) => ({
        step: `m${step}`,
        follows: `m${below(step)}`,
        if: (["success", "success", "always", "failure"] as const)[below(4)],
        needs: below(4) ? [] : [below(2) ? "side" : "m0"],
        when: below(4) ? undefined : "{{ item != 2 }}",
      })),
    }));
    const pipelines = shapes.map(({ name, steps }) =>
      pipeline({ name }, ({ task }) => {
        task("side", work);
        const list = task("list", () => lists.get(name) ?? ITEMS);
        task("m0", { forEach: list, concurrency: 1 + below(3) }, work);
        for (const { step, ...options } of steps) task(step, options, work);
      }),
    );
    const box = await start({ pipelines });
    const ids = new Map<string, number>();
    for (const isLast of [false, false, false, true]) {
      faults.clear();
      for (const { name } of isLast ? [] : shapes) {
        for (let count = below(3); count > 0; count--)
          faults.set(`${name} m${below(5)}[${below(4)}]`, "fail");
        if (below(2)) faults.set(`${name} m${below(5)}[${below(4)}]`, "cancel");
        if (!below(8)) faults.set(`${name} side`, "fail");
      }
      for (const { name } of shapes) {
        const id = ids.get(name);
        const fromTask = [undefined, undefined, undefined, `m${below(5)}`, `m${below(5)}`, "side", "list"][
          below(7)
        ];
        if (fromTask === "list")
          lists.set(
            name,
            Array.from({ length: below(6) }, () => below(4)),
          );
        if (id === undefined) ids.set(name, (await box.trigger(name)).id);
        else await rerun(box.services, SYSTEM, { runIds: [id], fromTask });
      }
      for (const id of ids.values()) await box.finished(id);
    }
    for (const { name, steps } of shapes) {
      expect((await box.run(ids.get(name)!)).state, name).toBe("succeeded");
      const tasks = await box.tasks(ids.get(name)!);
      const trial = await runTrial(box.services.project, name, {});
      for (const { step, follows } of steps) {
        const [outputs, followed] = [tasks[step]!.output, tasks[follows]!.output] as unknown[][];
        const expected = (trial.tasks[step]!.output as unknown[]).map(
          (ran, index) => ran && { own: expect.any(Number), read: followed![index] },
        );
        expect(outputs, `${name} ${step}`).toEqual(expected);
      }
    }
  },
);
