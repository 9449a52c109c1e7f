import { Redis } from "ioredis";
import { messageOf } from "../../model/errors.ts";
import { addressProblem, networkFix } from "./settings.ts";
import { ANSWER_WITHIN, failed, type Finding, ok, warning } from "./finding.ts";
import type { Environment } from "../../platform/environment.ts";

export async function checkRedis(env: Environment): Promise<Finding> {
  const problem = addressProblem(env, "REDIS_URL");
  if (problem) return problem;
  const redis = new Redis(env.REDIS_URL!, {
    retryStrategy: () => null,
    connectTimeout: ANSWER_WITHIN,
    commandTimeout: ANSWER_WITHIN,
  });
  // A command only learns that the connection closed; the event has the cause.
  let cause: unknown;
  redis.on("error", (error) => (cause ??= error));
  try {
    const info = await redis.info();
    const field = (name: string): string | undefined => new RegExp(`^${name}:(\\S+)`, "m").exec(info)?.[1];
    if (field("role") === "slave") {
      return failed("Redis", "This is a read-only replica.", "Point REDIS_URL at the primary.");
    }
    if (field("cluster_enabled") === "1") {
      return failed("Redis", "This is a Redis Cluster.", "Use a Redis with cluster mode off.");
    }
    const policy = field("maxmemory_policy") ?? "noeviction";
    if (policy !== "noeviction") {
      const message = `It evicts keys (${policy}), which delays tasks until they are queued again.`;
      return warning("Redis", message, "Set maxmemory-policy to noeviction.");
    }
    return ok("Redis", `Redis ${field("redis_version")} answers.`);
  } catch (error) {
    const message = messageOf(cause ?? error);
    const fix = /NOAUTH|WRONGPASS/.test(message)
      ? "Put the password in REDIS_URL: redis://:password@host:6379."
      : networkFix("REDIS_URL");
    return failed("Redis", `Cannot use Redis: ${message}.`, fix);
  } finally {
    redis.disconnect();
  }
}
