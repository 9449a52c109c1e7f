import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, onTestFinished } from "vitest";
import { freePort } from "../../scripts/servers.ts";
import { startTestSignalbox } from "./signalbox.ts";

/** A Redis, or a Sentinel, that lasts for this test. `admin` may do anything. */
export async function startRedis(lines: string[] = [], { program = "redis-server", sentinel = false } = {}) {
  const [dir, port] = [mkdtempSync(join(tmpdir(), "signalbox-redis-")), await freePort()];
  const own = sentinel ? [] : ['save ""', "repl-diskless-sync-delay 0"];
  const config = ["bind 127.0.0.1", `port ${port}`, "user admin on >admin ~* &* +@all", ...own, ...lines];
  writeFileSync(join(dir, "redis.conf"), config.join("\n"));
  const child = spawn(program, ["redis.conf", ...(sentinel ? ["--sentinel"] : [])], {
    cwd: dir,
    stdio: "ignore",
  });
  await once(child, "spawn");
  const admin = new Redis(port, "127.0.0.1", {
    username: "admin",
    password: "admin",
    retryStrategy: () => 20,
    maxRetriesPerRequest: null,
  }).on("error", () => {});
  async function kill() {
    admin.disconnect();
    if (child.kill("SIGKILL")) await once(child, "exit");
  }
  onTestFinished(() => kill().then(() => rmSync(dir, { recursive: true })));
  await admin.ping();
  return { port, url: `redis://127.0.0.1:${port}`, admin, kill };
}

export async function startReplica(primary: { port: number }, options = {}) {
  const replica = await startRedis([`replicaof 127.0.0.1 ${primary.port}`], options);
  await expect.poll(() => replica.admin.info("replication")).toContain("master_link_status:up");
  return replica;
}

/** Like a managed service's host name: once it is moved, only new connections reach the new server. */
export async function startEndpoint(port: number) {
  const endpoint = { port, url: "" };
  const server = createServer((client) => {
    const upstream = connect(endpoint.port, "127.0.0.1").on("error", () => client.destroy());
    client
      .on("error", () => upstream.destroy())
      .pipe(upstream)
      .pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  endpoint.url = `redis://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return endpoint;
}

/** An app on that Redis, for this test. `works` runs a pipeline to its success. */
export async function startOnRedis(REDIS_URL: string, env = {}) {
  const files = { "pipelines/hello.yml": "name: hello\ntasks:\n  greet:\n    script: 'true'\n" };
  const box = await startTestSignalbox({ servers: true, files, env: { REDIS_URL, ...env } });
  onTestFinished(() => box.stop());
  const succeeds = (id: number) => expect.poll(async () => (await box.run(id)).state).toBe("succeeded");
  return { box, succeeds, works: async () => succeeds((await box.trigger("hello")).id) };
}
