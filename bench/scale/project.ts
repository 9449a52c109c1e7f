import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipelinesOf } from "../compare/workloads.ts";
import type { Arena } from "../harness/arena.ts";
import { MARK_IN_JAVASCRIPT } from "../harness/marks.ts";
import { writePipelines } from "../systems/signalbox.ts";

export interface Size {
  pipelines: number;
  markets: number;
  pastRuns: number;
}

export const SMALL: Size = { pipelines: 50, markets: 10, pastRuns: 5000 };
export const LARGE: Size = { pipelines: 5000, markets: 1000, pastRuns: 5_000_000 };

export const WORKLOAD_SIZES = { chain: 100, fan: 200, burst: 100 };
/** Enough failures for a 99th percentile. Each has its own channel, since Slack allows one post a second in each. */
export const FAILING = Array.from({ length: 100 }, (_, index) => ({
  name: `fails-${index}`,
  channel: `C0FAILS${index}`,
}));

/** The first fifth of the daily pipelines are a tree below `daily-0`, ten children to a parent. */
export const treeSize = ({ pipelines }: Size): number => Math.ceil(pipelines / 5);

const SETTINGS = `admins: [U0ADMIN]
channels: { alerts: C0ALERTS, digest: C0DATA }
mds: { allowHosts: [127.0.0.1], requestsPerSecond: 100 }
alertRules: [{ match: { alertname: WarehouseDown }, holds: [fails-99] }]
`;

export async function writeSettings(folder: string): Promise<void> {
  await mkdir(join(folder, "pipelines"), { recursive: true });
  await writeFile(join(folder, "signalbox.yml"), SETTINGS);
}

/** Every daily pipeline is due at midnight UTC. A tenth have an SLA and a tag, and a team has fifty. */
export async function writeProject(arena: Arena, size: Size): Promise<void> {
  const source = `import { pipeline } from "signalbox";
${MARK_IN_JAVASCRIPT}

const daily = Array.from({ length: ${size.pipelines} }, (_, index) =>
  pipeline(
    {
      name: "daily-" + index,
      team: "team-" + Math.floor(index / 50),
      owners: ["U0OWNER"],
      schedule: "0 0 * * *",
      ...(index % 10 === 0 && { sla: "06:00", tags: ["tier1"] }),
      ...(index > 0 && index < ${treeSize(size)} && { after: ["daily-" + Math.floor((index - 1) / 10)] }),
    },
    ({ task }) => void task("work", async ({ log }) => log("Done")),
  ),
);

async function fail() {
  await mark();
  throw new Error("connection refused");
}

const failing = ${JSON.stringify(FAILING)}.map(({ name, channel }) =>
  pipeline({ name, alerts: { channel } }, ({ task }) => void task("work", fail)),
);

export default [
  ...daily,
  ...failing,
  pipeline({ name: "load", maxActiveRuns: 1000 }, ({ task }) => void task("work", async () => {})),
  pipeline({ name: "held", maxActiveRuns: 1000 }, { work: { approval: { approvers: ["U0ADMIN"], message: "Go on?", channel: "C0ANALYTICS" } } }),
];
`;
  await writeSettings(arena.folder);
  await writeFile(join(arena.folder, "pipelines/scale.js"), source);
  await writePipelines("function", { ...arena, pipelines: pipelinesOf(WORKLOAD_SIZES) });
}
