import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { stringify } from "yaml";
import { SYSTEM } from "../../src/model/permissions.ts";
import { isFinalTask } from "../../src/model/task.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
import { logs } from "../../src/operations/runs/logs.ts";
import type { TestSignalbox } from "../support/signalbox.ts";

export const HOSTILE = `it's "quoted" $(touch pwned) \`id\` {{ params.text }} <b>&amp;</b> ]]> \${HOME} \\n ; -- %s ?\r\nline two\né 🚲`;

/** A project whose pipelines each have one task, `job`, and an optional parameter, `text`. */
export function projectOf(jobs: Record<string, object>, settings: object = {}): Record<string, string> {
  const params = { text: { type: "string", default: "plain" }, secret: { type: "secret", required: false } };
  const documents = Object.entries(jobs).map(([name, job]) =>
    stringify("tasks" in job ? { name, params, ...job } : { name, params, tasks: { job } }),
  );
  return { "signalbox.yml": stringify(settings), "pipelines/all.yml": documents.join("---\n") };
}

/** One run of such a pipeline. Waiting on it moves the clock, a few seconds at a time. */
export function following(box: TestSignalbox, id: number, name = "job") {
  const task = async () => (await box.tasks(id))[name]!;
  async function until(done: () => unknown, step = 5000) {
    await expect.poll(async () => !!(await done()) || (await box.advance(step), false)).toBe(true);
    return task();
  }
  return {
    id,
    task,
    until,
    ended: (step?: number) => until(async () => isFinalTask((await task()).state), step),
    /** With no worker on it. */
    suspended: () => until(async () => (await task()).waitingFor && !(await task()).worker, 0),
    cancel: () => cancel(box.services, SYSTEM, { runId: id }),
    log: async () => (await logs(box.services, SYSTEM, { runId: id, task: name })).text,
  };
}

export async function begin(box: TestSignalbox, pipeline: string, params = {}) {
  return following(box, (await box.trigger(pipeline, { params })).id);
}

/** For a task that needs no time to pass. */
export async function runTask(box: TestSignalbox, pipeline: string, params = {}) {
  const run = await begin(box, pipeline, params);
  await box.finished(run.id);
  return { ...(await run.task()), log: await run.log() };
}

/** A process that has died but is not yet reaped does not count. */
export function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
