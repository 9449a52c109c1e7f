import { join } from "node:path";
import { expect, test } from "vitest";
import { condaEnvironment } from "../../scripts/platforms/conda.ts";
import { checkRedis } from "../../src/interfaces/doctor/redis.ts";
import { startEndpoint, startOnRedis, startRedis, startReplica } from "../support/redis.ts";

test(
  "work runs on Valkey and through its failover, and a missing right is named",
  { timeout: 600_000 },
  async () => {
    const program = join(await condaEnvironment("valkey", ["valkey-server"]), "valkey-server");
    const old = await startRedis([], { program });
    const next = await startReplica(old, { program });
    const endpoint = await startEndpoint(old.port);
    const doctor = async () => (await checkRedis({ REDIS_URL: endpoint.url })).message;
    const { works } = await startOnRedis(endpoint.url);
    await works();
    expect(await doctor()).toMatch(/^Valkey \d/);

    await next.admin.replicaof("NO", "ONE");
    await old.admin.replicaof("127.0.0.1", next.port);
    endpoint.port = next.port;
    await works();
    await next.admin.acl("SETUSER", "default", "-zadd", "-xadd", "-get");
    expect(await doctor()).toMatch(/may not run GET, XADD, ZADD\./);
  },
);
