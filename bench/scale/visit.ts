import { inArena, type OwnServers } from "../harness/arena.ts";
import { usageIn } from "../harness/processes.ts";
import type { Spread } from "../harness/statistics.ts";
import { type Installation, withInstallation } from "./installation.ts";
import { type Size, writeProject } from "./project.ts";
import {
  failureToAlert,
  liveThroughMidnight,
  type Midnight,
  previewRerun,
  underLoad,
  workloadsOn,
} from "./scenarios.ts";
import { seededDatabase } from "./seed.ts";
import { timeApi } from "./surfaces/api.ts";
import { timeCommandLine } from "./surfaces/command-line.ts";
import { deployProject } from "./surfaces/deployed.ts";
import { type SlackTimings, timeSlack } from "./surfaces/slack.ts";
import type { Timings } from "./surfaces/stopwatch.ts";

export const INSTALLATION_PARTS = ["midnight", "preview", "history", "alert", "slack", "api", "cli"];

export interface VisitPlan {
  parts: string[];
  repeats: number;
  /** Runs a second in the background, while alerts, Slack, the API and the command line are timed. */
  load: number;
}

export interface Visit {
  size: Size;
  databaseMiB: number;
  startSeconds: number;
  midnight: Midnight;
  memoryMiB: number;
  preview?: Spread;
  history?: Record<string, Spread>;
  alert?: Spread;
  slack?: SlackTimings;
  api?: Timings;
  cli?: Timings;
}

/** Measures a fresh copy of a seeded installation. Midnight always comes first: the other parts look at its runs. */
export async function visit(
  servers: OwnServers,
  size: Size,
  { parts, repeats, load }: VisitPlan,
): Promise<Visit> {
  async function part<T>(name: string, work: () => Promise<T>): Promise<T | undefined> {
    if (!parts.includes(name)) return undefined;
    console.log(`  ${name}`);
    return work();
  }

  async function timeSurfaces(it: Installation): Promise<Pick<Visit, "slack" | "api" | "cli">> {
    if (!["slack", "api", "cli"].some((name) => parts.includes(name))) return {};
    const deployed = await deployProject(it, size);
    return underLoad(it, load, async () => ({
      slack: await part("slack", () => timeSlack(it, deployed, repeats)),
      api: await part("api", () => timeApi(it, deployed, repeats)),
      cli: await part("cli", () => timeCommandLine(it, deployed, Math.ceil(repeats / 3))),
    }));
  }

  const seed = await seededDatabase(servers, size);
  console.log(`Measuring ${JSON.stringify(size)}`);
  return inArena(
    servers,
    async (arena) => {
      await writeProject(arena, size);
      return withInstallation(arena, ["slack", "scheduler", "worker"], async (it) => ({
        size,
        startSeconds: usageIn(arena.folder).ageSeconds,
        databaseMiB: await it.number("select pg_database_size(current_database()) >> 20"),
        midnight: await liveThroughMidnight(it, size),
        memoryMiB: usageIn(arena.folder).pssMiB,
        preview: await part("preview", () => previewRerun(it, size, repeats)),
        history: await part("history", () => workloadsOn(it, repeats)),
        alert: await part("alert", () => underLoad(it, load, () => failureToAlert(it))),
        ...(await timeSurfaces(it)),
      }));
    },
    seed,
  );
}
