import { setTimeout as sleep } from "node:timers/promises";
import { runGroup } from "../../src/execution/jobs/process/group.ts";
import { cleanEnvironment } from "../../src/execution/jobs/process/task-process.ts";

export { freePort } from "../servers.ts";

export interface Daemon {
  /** Waits until `ready` holds; fails with the daemon's last output if it ends first. */
  until(ready: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

const START_TIMEOUT = 300_000;

/** Runs a server as a guarded process group, so it cannot outlive this process. */
export function startDaemon(command: string[], cwd: string, env: Record<string, string> = {}): Daemon {
  const stopping = new AbortController();
  let output = "";
  let running = true;
  const ended = runGroup({
    script: 'exec "$@"',
    args: command,
    cwd,
    env: { ...cleanEnvironment(), ...env },
    grace: 3000,
    signal: stopping.signal,
    onOutput: (chunk) => (output = (output + chunk).slice(-4000)),
  }).finally(() => (running = false));
  return {
    async until(ready) {
      const deadline = performance.now() + START_TIMEOUT;
      while (!(await ready().catch(() => false))) {
        if (!running || performance.now() > deadline)
          throw new Error(`${command[0]} did not start:\n${output}`);
        await sleep(200);
      }
    },
    async stop() {
      stopping.abort();
      await ended;
    },
  };
}
