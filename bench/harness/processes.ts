import { readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const TICKS_PER_SECOND = 100;

export interface Usage {
  /** Proportional set size: shared pages are divided among the processes that map them. */
  pssMiB: number;
  cpuSeconds: number;
  ageSeconds: number;
}

export function usageOf(pid: string): Usage {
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

function eachProcessIn<Fact>(folder: string, read: (pid: string) => Fact): Fact[] {
  const home = `${realpathSync(folder)}/`;
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        return `${readlinkSync(`/proc/${pid}/cwd`)}/`.startsWith(home) ? [read(pid)] : [];
      } catch {
        return []; // It has ended, or is someone else's.
      }
    });
}

/** The ids of the Node processes that run this script in the folder. */
export function pidsOf(script: string, folder: string): string[] {
  const runsIt = (pid: string): boolean => {
    const [program, ...args] = readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
    return program === process.execPath && args.includes(script);
  };
  return eachProcessIn(folder, (pid) => (runsIt(pid) ? [pid] : [])).flat();
}

export const totalOf = (all: Usage[]): Usage => ({
  pssMiB: all.reduce((sum, each) => sum + each.pssMiB, 0),
  cpuSeconds: all.reduce((sum, each) => sum + each.cpuSeconds, 0),
  ageSeconds: Math.max(...all.map((each) => each.ageSeconds)),
});

/** Each system runs in a folder of its own, or below it, which tells its processes from all others. Linux only. */
export function usageIn(folder: string): Usage & { processes: number } {
  const all = eachProcessIn(folder, usageOf);
  return { processes: all.length, ...totalOf(all) };
}

/** Leaves a system alone for a while to settle, then watches it for as long again. */
export async function idleUsage(
  usage: () => Usage,
  seconds: number,
): Promise<{ pssMiB: number; cpuPercent: number }> {
  await sleep(seconds * 1000);
  const before = usage();
  await sleep(seconds * 1000);
  const after = usage();
  return { pssMiB: after.pssMiB, cpuPercent: ((after.cpuSeconds - before.cpuSeconds) / seconds) * 100 };
}
