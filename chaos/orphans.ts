import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster } from "./cluster.ts";

/** Empty once the process is gone. */
function about(pid: number, file: "environ" | "status"): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    return "";
  }
}

function startedByScripts(journal: string): number[] {
  const file = join(journal, "children");
  return existsSync(file) ? readFileSync(file, "utf8").trim().split("\n").map(Number) : [];
}

/** Whether the worker's death would now leave a `shell` task's process to be killed. */
export function runsScript({ journal }: Cluster, worker: number): boolean {
  const descends = (pid: number): boolean =>
    pid === worker || (pid > 1 && descends(Number(/PPid:\s*(\d+)/.exec(about(pid, "status"))?.[1])));
  return startedByScripts(journal).slice(-20).some(descends);
}

/** What `shell` tasks left behind, and the processes of workers that are gone. Only this run's have its journal's path. */
export function orphansOf({ journal, members }: Cluster): number[] {
  const left = new Set(startedByScripts(journal));
  const living = members.flatMap(({ url, replica }) => (url ? replica.pid : []));
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => {
      const environment = pid ? about(pid, "environ") : "";
      if (!environment.includes(`CHAOS_JOURNAL=${journal}\0`)) return false;
      const worker = /CHAOS_WORKER=(\d+)/.exec(environment)?.[1];
      return left.has(pid) || (worker !== undefined && !living.includes(Number(worker)));
    });
}
