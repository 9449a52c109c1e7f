import type { Redis } from "ioredis";
import { messageOf } from "../../model/errors.ts";

/** What BullMQ sends for the calls that `Queue` makes, from inside its scripts too. */
const COMMANDS =
  `BZPOPMIN DEL EXISTS GET HDEL HEXISTS HGET HGETALL HINCRBY HMGET HMSET HSET INCR LINDEX LLEN LPUSH
  LRANGE LREM LTRIM PERSIST PEXPIRE PTTL RPOP RPOPLPUSH SADD SCARD SET SMEMBERS SREM XADD XTRIM ZADD ZCARD ZCOUNT
  ZPOPMIN ZRANGE ZRANGEBYSCORE ZREM ZREMRANGEBYRANK ZREMRANGEBYSCORE ZREVRANGE ZREVRANGEBYSCORE ZSCORE`.split(
    /\s+/,
  );

// Some servers want the right number of arguments, so each number is tried. Redis 6 cannot be asked at all.
const LACKING = `
  local key, lacking = KEYS[1], {}
  for _, command in ipairs(redis.acl_check_cmd and ARGV or {}) do
    for count = 5, 1, -1 do
      local asked, allowed = pcall(redis.acl_check_cmd, command, unpack({ key, key, key, key, key }, 1, count))
      if asked then
        if not allowed then table.insert(lacking, command) end
        break
      end
    end
  end
  return lacking`;

/** Rejects unless Redis would do all that the queue asks of it. It changes nothing. */
export async function probeRedis(redis: Redis, prefix: string): Promise<void> {
  const key = `${prefix}:probe`;
  // With XX, a write to a key that does not exist is judged like any other, and then does nothing.
  await redis.set(key, "", "XX");
  const lacking = (await redis.eval(LACKING, 1, key, ...COMMANDS)) as string[];
  if (lacking.length > 0) throw new Error(`NOPERM It may not run ${lacking.join(", ")}`);
}

export interface RedisProblem {
  message: string;
  fix: string;
  /** Waiting will not mend it. */
  lasting: boolean;
}

export const DEMOTED = /READONLY|UNBLOCKED|MASTERDOWN/;
export const FULL = /\bOOM\b/;

const CAUSES: [RegExp, message: string, fix: string, lasting?: true][] = [
  [DEMOTED, "Redis is a read-only replica.", "Point REDIS_URL at the primary."],
  [FULL, "Redis is full, and refuses writes.", "Raise its maxmemory, or remove other programs' keys."],
  [
    /MISCONF/,
    "Redis refuses writes, since it cannot save to its disk.",
    "Free its disk, or turn saving off.",
  ],
  [/NOREPLICAS/, "Redis refuses writes, since it has too few replicas.", "Bring its replicas back."],
  [
    /NOPERM|ACL failure|can't run this command/,
    "The Redis user lacks a right: {cause}.",
    "Give it ~signalbox-* +@read +@write +@scripting +@transaction +select.",
    true,
  ],
  [
    /sentinels.*(NOAUTH|WRONGPASS)/,
    "The sentinels refuse the login.",
    "End REDIS_URL with ?sentinelPassword=… and, for a user, &sentinelUsername=….",
    true,
  ],
  [
    /NOAUTH|WRONGPASS/,
    "Cannot use Redis: {cause}.",
    "Put the password in REDIS_URL: redis://:password@host:6379.",
    true,
  ],
  [
    /No such master/,
    "Cannot use Redis: {cause}.",
    "Correct the primary's name, after the hosts in REDIS_URL.",
    true,
  ],
  [
    /\b(MOVED|CLUSTERDOWN|CROSSSLOT)\b/,
    "This is a Redis Cluster.",
    "Use a Redis with cluster mode off.",
    true,
  ],
  [
    /certificate/i,
    "Cannot use Redis: {cause}.",
    "Use the host name on its certificate in REDIS_URL, and put a private CA in SIGNALBOX_CA_FILE.",
    true,
  ],
  // The driver does not say why it could not connect to a sentinel.
  [
    /sentinels are unreachable/,
    "No sentinel answers, or their certificates are not trusted.",
    "Check the hosts and ports in REDIS_URL. TLS needs rediss+sentinel://, and a private CA needs SIGNALBOX_CA_FILE.",
  ],
];

export function redisProblem(error: unknown): RedisProblem {
  const cause = messageOf(error).replace(/\.$/, "");
  const [, message, fix, lasting = false] = CAUSES.find(([pattern]) => pattern.test(cause)) ?? [
    undefined,
    "Redis cannot be reached: {cause}.",
    "Check the host and port in REDIS_URL, that the server is running, and that this machine may reach it. TLS needs rediss://.",
  ];
  return { message: message.replace("{cause}", () => cause), fix, lasting };
}
