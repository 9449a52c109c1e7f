import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster } from "./cluster.ts";

function environmentOf(pid: number): string {
  try {
    return readFileSync(`/proc/${pid}/environ`, "latin1");
  } catch {
    return "";
  }
}

/** What `shell` tasks left behind, and the processes of workers that are gone. Only this run's have its journal's path. */
export function orphansOf({ journal, members }: Cluster): number[] {
  const file = join(journal, "children");
  const left = new Set(existsSync(file) ? readFileSync(file, "utf8").trim().split("\n").map(Number) : []);
  const living = members.flatMap(({ url, replica }) => (url ? replica.pid : []));
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => {
      const environment = pid ? environmentOf(pid) : "";
      if (!environment.includes(`CHAOS_JOURNAL=${journal}\0`)) return false;
      const worker = /CHAOS_WORKER=(\d+)/.exec(environment)?.[1];
      return left.has(pid) || (worker !== undefined && !living.includes(Number(worker)));
    });
}
