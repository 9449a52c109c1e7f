import { readFileSync } from "node:fs";
import { execa } from "execa";

/** The interfaces of this process's network namespace, other than loopback. Those that are down count too. */
function waysOut(): string[] {
  const names = readFileSync("/proc/self/net/dev", "utf8").match(/(?<=^\s*)[^\s:]+(?=:)/gm) ?? [];
  return names.filter((name) => name !== "lo");
}

export function requireLoopbackOnly(program: string): void {
  const others = waysOut();
  if (others.length > 0)
    throw new Error(
      `${program} calls out even with telemetry off, so it starts only in a network namespace with nothing but loopback. This one has ${others.join(", ")}.`,
    );
}

/** Runs this command again in a new network namespace, and ends with it. Returns only in there. */
export async function enterLoopbackOnly(): Promise<void> {
  if (process.env.BENCH_CONFINED) return;
  // Anyone but root needs a user namespace for that. They keep their own id in it, as Postgres refuses root.
  const asUser = process.getuid?.() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const { exitCode, shortMessage } = await execa(
    "unshare",
    [
      ...asUser,
      "--net",
      "sh",
      "-c",
      'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"',
      "sh",
      ...again,
    ],
    { stdio: "inherit", env: { BENCH_CONFINED: "1" }, reject: false },
  );
  if (exitCode === undefined) console.error(shortMessage);
  process.exit(exitCode ?? 1);
}
