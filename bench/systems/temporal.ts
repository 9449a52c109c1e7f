import { join } from "node:path";
import { execa } from "execa";
import { condaEnvironment } from "../../scripts/platforms/conda.ts";
import { freePort, startDaemon } from "../../scripts/platforms/daemon.ts";
import { startService } from "../harness/service.ts";
import { withPeerPackages } from "./peer-packages.ts";
import { startingEach, type StartSystem } from "./system.ts";

const PACKAGES = ["client", "worker", "workflow", "activity"].map((name) => `@temporalio/${name}`);
const RATE_LIMITS = [
  "frontend.rps",
  "frontend.namespaceRPS",
  "history.rps",
  "matching.rps",
  ...["frontend", "history", "matching"].map((service) => `${service}.persistenceMaxQPS`),
];
const SETTINGS = [
  ...["journal_mode=WAL", "synchronous=FULL"].flatMap((pragma) => ["--sqlite-pragma", pragma]),
  ...[
    "frontend.enableServerVersionCheck=false",
    // With the stock values the development server is several times slower.
    "history.transferProcessorMaxPollRPS=10000",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    // The server hands work to the worker in its reply, and not through a queue, while the worker has room.
    "system.enableActivityEagerExecution=true",
    "system.enableEagerWorkflowStart=true",
    ...RATE_LIMITS.map((limit) => `${limit}=100000`),
  ].flatMap((value) => ["--dynamic-config-value", value]),
];

export async function installTemporal(): Promise<{ program: string; packages: string }> {
  return {
    program: join(await condaEnvironment("temporal", ["temporalio-cli"]), "temporal"),
    packages: await withPeerPackages(Object.fromEntries(PACKAGES.map((name) => [name, "1.28.0"]))),
  };
}

/** Temporal's development server on SQLite, with one worker. A dependant is a child workflow. */
export const temporal: StartSystem = async ({ folder, marksPath, pipelines }) => {
  const { program, packages } = await installTemporal();
  const bundle = join(folder, "workflows.js");
  await execa(process.execPath, [join(packages, "temporal-bundle.cjs"), bundle]);

  const port = String(await freePort());
  const address = `127.0.0.1:${port}`;
  const place = ["--ip", "127.0.0.1", "--port", port, "--db-filename", join(folder, "temporal.db")];
  const server = startDaemon([program, "server", "start-dev", "--headless", ...place, ...SETTINGS], folder);
  try {
    await server.until(() => execa(program, ["operator", "cluster", "health", "--address", address]));
    const { api, stop } = await startService([join(packages, "temporal-worker.cjs")], folder, {
      MARKS: marksPath,
      PIPELINES: JSON.stringify(pipelines),
      TEMPORAL_ADDRESS: address,
      BUNDLE: bundle,
    });
    return {
      home: folder,
      ...startingEach((pipeline) => api("POST", `/runs/${pipeline}`)),
      settle: () => api("GET", "/settle"),
      async stop() {
        await stop();
        await server.stop();
      },
    };
  } catch (error) {
    await server.stop();
    throw error;
  }
};
