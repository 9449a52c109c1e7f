import { failed, type Finding, warning } from "./finding.ts";
import { once } from "node:events";
import { createServer } from "node:net";
import { type Environment, tuningOf } from "../../platform/environment.ts";
import { privateRoots } from "../../platform/network/trust.ts";
import { SENTINEL_EXAMPLE, sentinelOptions, usesSentinel } from "../../platform/queue/redis-client.ts";
import { DEFAULT_PORT } from "../../platform/environment.ts";
import { messageOf } from "../../model/errors.ts";

const SERVERS = {
  DATABASE_URL: {
    check: "Postgres",
    scheme: /^postgres(ql)?:\/\//,
    example: "postgres://user:password@host:5432/signalbox",
  },
  REDIS_URL: { check: "Redis", scheme: /^rediss?:\/\//, example: "redis://host:6379" },
};

const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"];
const LAST_PORT = 65_535;

/** Values that no process could start with. */
export function settingProblems(env: Environment): Finding[] {
  const findings: Finding[] = [];
  const port = Number(env.PORT || DEFAULT_PORT);
  if (!Number.isInteger(port) || port < 0 || port > LAST_PORT)
    findings.push(failed("Port", `PORT is "${env.PORT}".`, `Set it to a number, such as ${DEFAULT_PORT}.`));
  if (env.LOG_LEVEL && !LOG_LEVELS.includes(env.LOG_LEVEL.toLowerCase())) {
    const fix = "Set it to debug, info, warn, error or silent.";
    findings.push(failed("Settings", `LOG_LEVEL is "${env.LOG_LEVEL}".`, fix));
  }
  try {
    tuningOf(env, false);
    privateRoots(env);
  } catch (error) {
    findings.push(failed("Settings", messageOf(error), "Correct it, or unset it."));
  }
  return findings;
}

export async function checkSettings(env: Environment): Promise<Finding[]> {
  const problems = settingProblems(env);
  // With SIGNALBOX_URL, a server is meant to be running already.
  return problems.length > 0 || env.SIGNALBOX_URL ? problems : checkPort(env);
}

async function checkPort(env: Environment): Promise<Finding[]> {
  const [host, port] = [env.HOST || "127.0.0.1", Number(env.PORT || DEFAULT_PORT)];
  const probe = createServer();
  try {
    await once(probe.listen(port, host), "listening");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE")
      return [
        failed("Port", `Cannot listen on ${host}:${port}: ${messageOf(error)}.`, "Correct HOST or PORT."),
      ];
    const fix = "If that is Signalbox, set SIGNALBOX_URL and doctor will check it. If not, set another PORT.";
    return [warning("Port", `A program already listens on ${host}:${port}.`, fix)];
  }
  await once(probe.close(), "close");
  return [];
}

/** Never quotes the value, which holds a password. */
export function addressProblem(env: Environment, name: keyof typeof SERVERS): Finding | undefined {
  const { check, scheme, example } = SERVERS[name];
  const url = env[name];
  if (!url) return failed(check, `${name} is not set.`, `Set it like ${example}.`);
  if (name === "REDIS_URL" && usesSentinel(url)) {
    const form = `Write it like ${SENTINEL_EXAMPLE}, and percent-encode any /, #, ? or @ in its password.`;
    return sentinelOptions(url)
      ? undefined
      : failed(check, `${name} cannot be read as a Sentinel URL.`, form);
  }
  if (!scheme.test(url)) return failed(check, `${name} is not a ${check} URL.`, `Write it like ${example}.`);
  // A Unix socket's URL has no host, which only Postgres's own parser allows after a user name.
  if (URL.canParse(url.replace("@/", "@socket/"))) return undefined;
  const fix = "Percent-encode any /, #, ? or @ in its password.";
  return failed(check, `${name} cannot be read as a URL.`, fix);
}

export function networkFix(name: string): string {
  return `Check the host and port in ${name}, that the server is running, and that this machine may reach it.`;
}
