import { readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const TICKS_PER_SECOND = 100;

interface Usage {
  /** Proportional set size: shared pages are divided among the processes that map them. */
  pssMiB: number;
  cpuSeconds: number;
  ageSeconds: number;
}

function usageOf(pid: string): Usage {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)!.split(" ").map(Number);
  const [uptime] = readFileSync("/proc/uptime", "utf8").split(" ");
  const pss = /^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1];
  return {
    pssMiB: Number(pss ?? 0) / 1024,
    // Its own user and system time, and that of the children it has waited for.
    cpuSeconds: fields.slice(11, 15).reduce((sum, ticks) => sum + ticks) / TICKS_PER_SECOND,
    ageSeconds: Number(uptime) - fields[19]! / TICKS_PER_SECOND,
  };
}

/** Each system runs in a folder of its own, which tells its processes from all others. Linux only. */
export function usageIn(folder: string): Usage {
  const home = realpathSync(folder);
  const all = readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        return readlinkSync(`/proc/${pid}/cwd`) === home ? [usageOf(pid)] : [];
      } catch {
        return []; // It has ended, or is someone else's.
      }
    });
  return {
    pssMiB: all.reduce((sum, each) => sum + each.pssMiB, 0),
    cpuSeconds: all.reduce((sum, each) => sum + each.cpuSeconds, 0),
    ageSeconds: Math.max(...all.map((each) => each.ageSeconds)),
  };
}

/** Leaves a system alone for a while to settle, then watches it for as long again. */
export async function idleUsage(
  folder: string,
  seconds: number,
): Promise<{ pssMiB: number; cpuPercent: number }> {
  await sleep(seconds * 1000);
  const before = usageIn(folder);
  await sleep(seconds * 1000);
  const after = usageIn(folder);
  return { pssMiB: after.pssMiB, cpuPercent: ((after.cpuSeconds - before.cpuSeconds) / seconds) * 100 };
}
