import { readdirSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { pidsOf, usageIn, usageOf } from "../harness/processes.ts";
import { MAIN } from "../systems/signalbox.ts";

export interface Footprint {
  /** With every process that it has started. */
  pssMiB: number;
  /** Without them. */
  ownMiB: number;
  processes: number;
  diskKiB: number;
  /** Unpacked releases. */
  folders: number;
}

export async function footprintOf(home: string): Promise<Footprint> {
  const { pssMiB, processes } = usageIn(home);
  const [pid] = pidsOf(MAIN, home);
  const ownMiB = pid ? Math.round(usageOf(pid).pssMiB) : 0;
  const work = join(home, "work");
  const folders = readdirSync(work)
    .flatMap((root) => readdirSync(join(work, root)))
    .filter((name) => name !== "node_modules").length;
  // It complains of folders that are pruned under it, and still gives the sum.
  const { stdout } = await execa("du", ["-sk", work], { reject: false });
  return { pssMiB: Math.round(pssMiB), ownMiB, processes, diskKiB: Number.parseInt(stdout), folders };
}
