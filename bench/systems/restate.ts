import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { freePort, startDaemon } from "../../scripts/platforms/daemon.ts";
import { apiAt } from "../harness/http.ts";
import { requireLoopbackOnly } from "../harness/network.ts";
import { startService } from "../harness/service.ts";
import { until } from "../harness/until.ts";
import { withPeerPackages } from "./peer-packages.ts";
import { startingEach, type StartSystem } from "./system.ts";

export const installRestate = (): Promise<string> =>
  withPeerPackages({ "@restatedev/restate-server": "1.8.1", "@restatedev/restate-sdk": "1.17.2" });

interface Ports {
  node: number;
  admin: number;
  ingress: number;
}

// The log is the replicated one, which Restate's makers recommend as the faster even on one node.
const configuration = (ports: Ports, retention: string): string => `
disable-telemetry = true
listen-mode = "tcp"
bind-address = "127.0.0.1:${ports.node}"
advertised-address = "http://127.0.0.1:${ports.node}/"
# With one partition, no call has to pass from one partition's log to another's.
default-num-partitions = 1
default-journal-retention = "${retention}"
default-idempotency-retention = "${retention}"
log-filter = "warn"
disable-prometheus = true
rocksdb-perf-level = "disable"

[admin]
bind-address = "127.0.0.1:${ports.admin}"
disable-web-ui = true

[ingress]
bind-address = "127.0.0.1:${ports.ingress}"

[networking]
disable-compression = true

[worker]
max-command-batch-size = 256

[worker.storage]
rocksdb-disable-statistics = true
rocksdb-disable-l0-l1-compression = true

[log-server]
rocksdb-disable-wal-fsync = false
rocksdb-disable-wal-compression = true
rocksdb-disable-statistics = true
rocksdb-disable-l0-l1-compression = true
`;

async function openInvocations(adminUrl: string): Promise<number> {
  const response = await fetch(`${adminUrl}/query`, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json" },
    body: JSON.stringify({
      query: "select id from sys_invocation_status where status <> 'completed' limit 1",
    }),
  });
  if (!response.ok) throw new Error(`Restate's query gave ${response.status}: ${await response.text()}`);
  return ((await response.json()) as { rows: unknown[] }).rows.length;
}

/**
 * One Restate node and one service process. With `calls`, the server dispatches each task as a service call.
 * With `steps`, the run's own handler does them. `retention` is how long it keeps what has finished.
 */
export function restate(dispatch: "calls" | "steps", retention: "1d" | "0s" = "1d"): StartSystem {
  return async ({ folder, marksPath, pipelines }) => {
    requireLoopbackOnly("Restate");
    const packages = await installRestate();
    const ports = { node: await freePort(), admin: await freePort(), ingress: await freePort() };
    const endpointPort = await freePort();
    const adminUrl = `http://127.0.0.1:${ports.admin}`;
    const [admin, ingress] = [apiAt(adminUrl), apiAt(`http://127.0.0.1:${ports.ingress}`)];
    await writeFile(join(folder, "restate.toml"), configuration(ports, retention));
    // The program itself, since the package's launcher is a Node process that would count in its memory.
    const program = `node_modules/@restatedev/restate-server-linux-${process.arch}/bin/restate-server`;
    const server = startDaemon([join(packages, program), "--config-file", "restate.toml"], folder);
    try {
      const app = await startService([join(packages, "restate-app.cjs")], folder, {
        MARKS: marksPath,
        PIPELINES: JSON.stringify(pipelines),
        DISPATCH: dispatch,
        ENDPOINT_PORT: String(endpointPort),
        RESTATE_LOGGING: "ERROR",
      });
      const stop = async (): Promise<void> => {
        await server.stop();
        await app.stop();
      };
      try {
        await server.until(() => admin("POST", "/deployments", { uri: `http://127.0.0.1:${endpointPort}` }));
        await server.until(() => ingress("POST", "/bench/ready", {}));
      } catch (error) {
        await app.stop();
        throw error;
      }
      return {
        home: folder,
        ...startingEach(async (pipeline) => {
          const id = randomUUID();
          await ingress("POST", "/bench/run/send", { pipeline, id });
          return id;
        }),
        settle: () => until("Restate's runs to end", async () => (await openInvocations(adminUrl)) === 0),
        stop,
      };
    } catch (error) {
      await server.stop();
      throw error;
    }
  };
}
