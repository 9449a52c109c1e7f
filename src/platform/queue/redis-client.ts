import { isIP } from "node:net";
import { Redis, type RedisOptions } from "ioredis";
import { Refusal } from "../../model/errors.ts";
import { bareHost } from "../network/proxy.ts";

const SENTINEL_URL = /^redis(s?)\+sentinel:\/\/(?:([^/?#]*)@)?([^/?#@]+)\/([^/?#@]+)(?:\/(\d*))?(\?.*)?$/;
const SENTINEL_PORT = 26_379;
const SENTINEL_WITHIN = 1000;
export const SENTINEL_EXAMPLE = "redis+sentinel://:password@host1:26379,host2:26379/mymaster";

export function usesSentinel(url: string): boolean {
  return /^rediss?\+sentinel:/.test(url);
}

/** Undefined if the URL is not of the form of `SENTINEL_EXAMPLE`. */
export function sentinelOptions(url: string): RedisOptions | undefined {
  const [, secure, login = "", hosts, name = "", db, query] = SENTINEL_URL.exec(url) ?? [];
  if (!hosts) return undefined;
  // A + in a password is not a space.
  const parameters = new URLSearchParams(query?.replaceAll("+", "%2B"));
  try {
    const addresses = hosts.split(",").map((host) => new URL(`redis://${login}@${host}`));
    return {
      sentinels: addresses.map((address) => ({
        host: bareHost(address),
        port: Number(address.port || SENTINEL_PORT),
      })),
      name: decodeURIComponent(name),
      db: Number(db || 0),
      username: decodeURIComponent(addresses[0]!.username),
      password: decodeURIComponent(addresses[0]!.password),
      sentinelUsername: parameters.get("sentinelUsername") ?? undefined,
      sentinelPassword: parameters.get("sentinelPassword") ?? undefined,
      sentinelCommandTimeout: SENTINEL_WITHIN,
      // The old primary may go on taking writes, so only the sentinels can say that it has been replaced.
      failoverDetector: true,
      ...(secure && { tls: {}, sentinelTLS: {}, enableTLSForSentinelMode: true }),
    };
  } catch {
    return undefined;
  }
}

/** `retryAfter` is the wait before each new try to connect. Without it there is one try. */
export function connectRedis(url: string, options: RedisOptions, retryAfter?: number): Redis {
  const all = {
    // That check needs INFO, which an ACL user may lack.
    enableReadyCheck: false,
    retryStrategy: () => retryAfter ?? null,
    sentinelRetryStrategy: () => retryAfter ?? null,
    ...options,
    replyMapping: "legacy" as const,
  };
  if (url.startsWith("rediss:")) {
    // Services that share an address tell their customers apart by this name, which the driver does not send.
    const host = bareHost(new URL(url));
    return new Redis(url, { ...all, tls: { servername: isIP(host) ? undefined : host } });
  }
  if (!usesSentinel(url)) return new Redis(url, all);
  const sentinel = sentinelOptions(url);
  if (!sentinel) throw new Refusal("invalid", `Write REDIS_URL like ${SENTINEL_EXAMPLE}.`);
  return new Redis({ ...sentinel, ...all });
}
