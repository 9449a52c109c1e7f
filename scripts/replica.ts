import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

export interface Replica {
  pid: number;
  /** Its URL. Rejects with what it printed if it ends first. */
  ready: Promise<string>;
  /** The exit code, or null after a signal. */
  exited: Promise<number | null>;
  signal(name: NodeJS.Signals): void;
  /** Sends the signal and waits for the end. */
  end(name?: NodeJS.Signals): Promise<number | null>;
}

export interface ReplicaOptions {
  env: Record<string, string | undefined>;
  role?: string;
  /** Node's arguments, up to the program. Default: this checkout's source. */
  node?: string[];
  onLine?: (line: string) => void;
}

const SOURCE = ["--import", "tsx", join(import.meta.dirname, "../src/main.ts")];
const living = new Set<() => void>();
process.on("exit", () => living.forEach((kill) => kill()));

/** `signalbox start` as a process of its own, which ends when this one does. */
export function startReplica({ env, role = "all", node = SOURCE, onLine }: ReplicaOptions): Replica {
  const child = spawn(process.execPath, [...node, "start", "--role", role], { env: { ...env, PORT: "0" } });
  const kill = (): void => void child.kill("SIGKILL");
  living.add(kill);
  const exited = once(child, "close").then(([code]) => {
    living.delete(kill);
    return code as number | null;
  });
  let last = "";
  const ready = new Promise<string>((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        last = `${last}\n${line}`.slice(-2000);
        onLine?.(line);
        if (line.includes("Signalbox is ready")) resolve(JSON.parse(line).url);
      });
    }
    void exited.then(() => reject(new Error(`Signalbox ended before it was ready:${last}`)));
  });
  ready.catch(() => {});
  return {
    pid: child.pid!,
    ready,
    exited,
    signal: (name) => void child.kill(name),
    end(name = "SIGTERM") {
      child.kill(name);
      return exited;
    },
  };
}
