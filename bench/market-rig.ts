import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { startServers } from "../scripts/servers.ts";
import { startSignalbox } from "../src/app.ts";
import type { Services } from "../src/services.ts";

/** Runs Signalbox in this process on a private Postgres and Redis, by default with no limit on the request rate. */
export async function withSignalbox(
  work: (services: Services) => Promise<void>,
  requestsPerSecond = 10_000,
): Promise<void> {
  const dir = await mkdtemp(join(tmpdir(), "signalbox-bench-"));
  await writeFile(
    join(dir, "signalbox.yml"),
    `mds: { allowHosts: [127.0.0.1], requestsPerSecond: ${requestsPerSecond} }`,
  );
  const servers = await startServers();
  try {
    const env = {
      // A history that is still loading need not finish.
      SIGNALBOX_DRAIN: "0s",
      SIGNALBOX_DIR: dir,
      DATABASE_URL: servers.databaseUrl,
      REDIS_URL: servers.redisUrl,
      SIGNALBOX_SECRET_KEY: randomBytes(32).toString("base64"),
      SIGNALBOX_API_TOKEN: randomBytes(24).toString("hex"),
      PORT: "0",
    };
    const app = await startSignalbox({ env, log: pino({ level: "error" }) });
    await work(app.services).finally(() => app.stop());
  } finally {
    await servers.stop();
    await rm(dir, { recursive: true });
  }
}

export const peakMemoryMb = (): number => Math.round(process.resourceUsage().maxRSS / 1024);
