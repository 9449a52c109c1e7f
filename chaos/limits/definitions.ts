import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execaNode } from "execa";
import { LIMITS } from "../../src/model/limits.ts";
import { HEAP_CAP_MIB, TIME_CAP, type Trial } from "./trial.ts";

function chainOf(count: number): string {
  const tasks = Array.from(
    { length: count },
    (_, at) => `  t${at}: { script: "true", needs: [${at ? `t${at - 1}` : ""}] }`,
  );
  return `name: big\ntasks:\n${tasks.join("\n")}`;
}

function withEnv(value: string): string {
  return `name: big\ntasks:\n  only:\n    script: "true"\n    env: { VALUE: ${value} }`;
}

function aliasBomb(): string {
  const levels = Array.from({ length: 12 }, (_, at) => `&a${at + 1} [${`*a${at},`.repeat(9)}]`);
  return withEnv(`[&a0 x, ${levels.join(", ")}]`);
}

const MANY_PARENTS = `name: often\nschedule: "* * * * *"\ntasks: { only: { script: "true" } }\n---
name: big\nperiod: month\nafter: [{ pipeline: often, last: 12 }]\ntasks: { only: { script: "true" } }`;

/** Each through `signalbox validate`, in a process of its own. */
export function definitionTrials(dir: string, main: string): Trial[] {
  const cases: [name: string, text: () => string, expected: RegExp][] = [
    ["A pipeline with the most tasks", () => chainOf(LIMITS.tasksInPipeline), /pipelines valid/],
    ["One task more", () => chainOf(LIMITS.tasksInPipeline + 1), /limit is 20000/],
    ["A definition of 100 MiB", () => withEnv("x".repeat(100 * 2 ** 20)), /larger than 5 MiB/],
    ["A definition nested 40 deep", () => withEnv("[".repeat(40) + "]".repeat(40)), /nested/],
    ["A definition nested a million deep", () => withEnv("[".repeat(1e6) + "]".repeat(1e6)), /nested/],
    ["YAML aliases that expand to billions of values", aliasBomb, /alias/i],
    ["A run that needs 500,000 parent runs", () => MANY_PARENTS, /more than 50000 parent runs/],
    [
      "A rate of a million a second",
      () => 'name: big\ntasks: { only: { script: "true", rate: 1000000/s } }',
      /at most 10000/,
    ],
  ];
  return cases.map(([name, text, expected]) => ({
    name,
    expected,
    async attempt() {
      const project = await mkdtemp(join(dir, "project-"));
      await mkdir(join(project, "pipelines"));
      await writeFile(join(project, "pipelines/big.yml"), text());
      const nodeOptions = [`--max-old-space-size=${HEAP_CAP_MIB}`];
      const options = { nodeOptions, cwd: project, timeout: TIME_CAP, reject: false, all: true, ipc: false };
      return String((await execaNode(main, ["validate"], options)).all);
    },
  }));
}
