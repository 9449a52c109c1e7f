import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE, SECOND } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import { isFinalRun } from "../../model/run.ts";
import { type ApiClient, path } from "./client.ts";
import { plain } from "./print.ts";
import { runText, runTitle, type ShownRun, taskNote } from "./run-text.ts";
import type { VerbResult } from "./verb.ts";

export const WAIT_OPTION = { "--wait": "show progress, and exit with 1 unless it succeeds" };

/** Long enough for a deploy or a database failover. */
const OUTAGE_TOLERATED = 5 * MINUTE;
const MOST_RUNS_WITH_TASKS = 5;
const PAGE = 200;

/** Tries a read again while the server cannot be reached, and says so once. */
export async function throughOutages<Reply>(ask: () => Promise<Reply>): Promise<Reply> {
  const began = performance.now();
  for (let tries = 0; ; tries++) {
    try {
      return await ask();
    } catch (error) {
      const passing = error instanceof Refusal && error.code === "unavailable";
      if (!passing || performance.now() - began > OUTAGE_TOLERATED) throw error;
      if (tries === 0) console.error(plain(`${error.message} Still waiting.`));
      await sleep(Math.min(50 * 2 ** tries, SECOND));
    }
  }
}

/**
 * Prints each change to standard error until every run has ended or is blocked: a blocked run needs a person, so
 * waiting on would hang a script. Resolves with the runs as they then are.
 */
export async function followRuns(api: ApiClient, ids: string[]): Promise<ShownRun[]> {
  const settled = new Map<string, ShownRun>();
  const said = new Map<string, string>();
  const say = (key: string, line: string): void => {
    if (said.get(key) !== line) console.error(plain(line));
    said.set(key, line);
  };
  for (let pause = 50; settled.size < ids.length; pause = Math.min(pause * 1.5, SECOND)) {
    const open = ids.filter((id) => !settled.has(id));
    for (const run of await throughOutages(() => read(api, open, ids.length <= MOST_RUNS_WITH_TASKS))) {
      for (const task of run.tasks ?? []) {
        const line = `  ${ids.length > 1 ? `${run.pipeline} ` : ""}${task.name}: ${task.state} ${taskNote(task)}`;
        if (task.state !== "pending") say(`${run.id} ${task.name}`, line.trimEnd());
      }
      say(run.id, `${runTitle(run)}: ${run.state}${run.reason ? ` (${run.reason})` : ""}`);
      if (isFinalRun(run.state) || run.state === "blocked") settled.set(run.id, run);
    }
    if (settled.size < ids.length) await sleep(pause);
  }
  return ids.map((id) => settled.get(id)!);
}

export async function outcomeOf(api: ApiClient, id: string): Promise<VerbResult> {
  const [run] = (await followRuns(api, [id])) as [ShownRun];
  return { data: run, text: runText(run), failed: run.state !== "succeeded" };
}

async function read(api: ApiClient, ids: string[], withTasks: boolean): Promise<ShownRun[]> {
  if (withTasks) return Promise.all(ids.map((id) => api.get<ShownRun>(path`/v1/runs/${id}`)));
  // The ids are in the order in which they run, so the first page of open ones is the one that changes.
  return (await api.get<{ runs: ShownRun[] }>("/v1/runs", { ids: ids.slice(0, PAGE).join(",") })).runs;
}
