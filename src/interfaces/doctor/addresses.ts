import type { Services } from "../../services.ts";
import { failed, type Finding } from "./finding.ts";

const SERVERS = {
  DATABASE_URL: {
    check: "Postgres",
    scheme: /^postgres(ql)?:\/\//,
    example: "postgres://user:password@host:5432/signalbox",
  },
  REDIS_URL: { check: "Redis", scheme: /^rediss?:\/\//, example: "redis://host:6379" },
};

/** Never quotes the value, which holds a password. */
export function addressProblem(env: Services["env"], name: keyof typeof SERVERS): Finding | undefined {
  const { check, scheme, example } = SERVERS[name];
  const url = env[name];
  if (!url) return failed(check, `${name} is not set.`, `Set it like ${example}.`);
  if (!scheme.test(url)) return failed(check, `${name} is not a ${check} URL.`, `Write it like ${example}.`);
  // A Unix socket's URL has no host, which only Postgres's own parser allows after a user name.
  if (URL.canParse(url.replace("@/", "@socket/"))) return undefined;
  return failed(
    check,
    `${name} cannot be read as a URL.`,
    "Percent-encode any /, #, ? or @ in its password.",
  );
}

export function networkFix(name: string): string {
  return `Check the host and port in ${name}, that the server is running, and that this machine may reach it.`;
}
