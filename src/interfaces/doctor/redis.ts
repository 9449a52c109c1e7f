import { addressProblem } from "./settings.ts";
import { ANSWER_WITHIN, failed, type Finding, ok, warning } from "./finding.ts";
import type { Environment } from "../../platform/environment.ts";
import { connectRedis } from "../../platform/queue/redis-client.ts";
import { probeRedis, redisProblem } from "../../platform/queue/redis-probe.ts";

export async function checkRedis(env: Environment): Promise<Finding> {
  const problem = addressProblem(env, "REDIS_URL");
  if (problem) return problem;
  const redis = connectRedis(env.REDIS_URL!, {
    connectTimeout: ANSWER_WITHIN,
    commandTimeout: ANSWER_WITHIN,
  });
  // A command only learns that the connection closed; the event has the cause.
  let cause: unknown;
  redis.on("error", (error) => (cause ??= error));
  try {
    await probeRedis(redis, "signalbox-doctor");
    const info = await redis.info().catch(() => "");
    if (!info) return ok("Redis", "Redis takes writes. Without INFO, its eviction policy cannot be checked.");
    const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, "m").exec(info)?.[1];
    // A replica may be set to take writes, and a cluster's node may hold the probe's key.
    if (field("role") === "slave") throw new Error("READONLY");
    if (field("cluster_enabled") === "1") throw new Error("CROSSSLOT");
    const policy = field("maxmemory_policy") ?? "noeviction";
    if (policy !== "noeviction") {
      const message = `It evicts keys (${policy}), which delays tasks until they are queued again.`;
      return warning("Redis", message, "Set maxmemory-policy to noeviction.");
    }
    const valkey = field("valkey_version");
    return ok("Redis", `${valkey ? `Valkey ${valkey}` : `Redis ${field("redis_version")}`} answers.`);
  } catch (error) {
    const { message, fix } = redisProblem(cause ?? error);
    return failed("Redis", message, fix);
  } finally {
    redis.disconnect();
  }
}
