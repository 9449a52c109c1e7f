import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { join } from "node:path";
import { execa } from "execa";
import { condaEnvironment } from "../../scripts/platforms/conda.ts";
import { freePort, startDaemon } from "../../scripts/platforms/daemon.ts";
import { startService } from "../harness/service.ts";
import { withPeerPackages } from "./peer-packages.ts";
import { atOnce, type StartSystem } from "./system.ts";

interface Handle {
  result(): Promise<unknown>;
}
interface Connection {
  close(): Promise<void>;
}
/** The little of `@temporalio/client` that is used; the package is not among our dependencies. */
interface TemporalClient {
  Connection: { connect(options: object): Promise<Connection> };
  WorkflowClient: new (options: object) => { start(name: string, options: object): Promise<Handle> };
}

const PACKAGES = ["client", "worker", "workflow", "activity"].map((name) => `@temporalio/${name}`);
const SETTINGS = [
  ...["journal_mode=WAL", "synchronous=FULL"].flatMap((pragma) => ["--sqlite-pragma", pragma]),
  ...[
    "frontend.enableServerVersionCheck=false",
    // With the stock values the development server is several times slower.
    "history.transferProcessorMaxPollRPS=10000",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
  ].flatMap((value) => ["--dynamic-config-value", value]),
];

/** Temporal's development server on SQLite, with one worker. A dependant is a child workflow. */
export const temporal: StartSystem = async ({ folder, marksPath, pipelines }) => {
  const bin = await condaEnvironment("temporal", ["temporalio-cli"]);
  const packages = await withPeerPackages(PACKAGES, "1.28.0");
  const { Connection, WorkflowClient } = createRequire(`${packages}/`)(
    "@temporalio/client",
  ) as TemporalClient;
  const bundle = join(folder, "workflows.js");
  await execa(process.execPath, [join(packages, "temporal-bundle.cjs"), bundle]);

  const port = String(await freePort());
  const address = `127.0.0.1:${port}`;
  const place = ["--ip", "127.0.0.1", "--port", port, "--db-filename", join(folder, "temporal.db")];
  const server = startDaemon(
    [join(bin, "temporal"), "server", "start-dev", "--headless", ...place, ...SETTINGS],
    folder,
  );
  await server.until(() =>
    execa(join(bin, "temporal"), ["operator", "cluster", "health", "--address", address]),
  );
  const env = { MARKS: marksPath, TEMPORAL_ADDRESS: address, BUNDLE: bundle };
  const worker = await startService([join(packages, "temporal-worker.cjs")], folder, env);
  const connection = await Connection.connect({ address });
  const client = new WorkflowClient({ connection });

  const open: Handle[] = [];
  return {
    home: folder,
    async submit(pipeline, runs) {
      const args = [pipelines[pipeline], pipeline === "upstream" ? pipelines.downstream : null];
      open.push(
        ...(await atOnce(runs, () =>
          client.start("run", { taskQueue: "bench", workflowId: randomUUID(), args }),
        )),
      );
    },
    settle: () => Promise.all(open.splice(0).map((handle) => handle.result())),
    async stop() {
      await connection.close();
      await worker.stop();
      await server.stop();
    },
  };
};
