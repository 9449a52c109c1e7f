import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import type { Readable } from "node:stream";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Socket } from "node:net";

export interface GroupRequest {
  /** Shell text, which finds `args` in `"$@"`. It stops at the first command that fails. */
  script: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  input?: string;
  /** Milliseconds between SIGTERM and SIGKILL. */
  grace: number;
  signal: AbortSignal;
  /** Both output streams, in the order they were written. */
  onOutput: (chunk: string) => void;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** It succeeded, but left other processes running. */
  leftWork: boolean;
}

export type Ending = [Exit["code"], Exit["signal"]];

/** Bounds the wait for what cannot be hurried: a process stuck in the kernel, and a daemon that left with our pipe. */
const STRAGGLERS = 1000;

// A worker that is killed cannot stop its children, so one small shell outlives it to do that. It keeps a list of
// process groups, and kills them all when its input closes: which happens however the worker ends.
const GUARDIAN = `
groups=" "
while read -r verb id; do
  case "$verb$groups" in
    add*) groups="$groups$id " ;;
    drop*" $id "*) groups="\${groups%% $id *} \${groups#* $id }" ;;
  esac
done
for id in $groups; do kill -KILL "-$id"; done`;

/**
 * What a new group's shell runs first, with the guardian's input as descriptor 3. The input stays open until the
 * group is listed, so there is no moment at which the worker's death would leave it behind.
 */
const ENLIST = "echo add $$ >&3; exec 3>&-;";

const groups = new Set<number>();
let input: Socket | undefined;

function guardianInput(): Socket {
  if (input) return input;
  const guardian = spawn("/bin/sh", ["-c", GUARDIAN, "signalbox-guardian"], {
    detached: true,
    env: {},
    stdio: ["pipe", "ignore", "ignore"],
  });
  guardian.once("error", () => (input = undefined));
  guardian.once("exit", () => {
    input = undefined;
    if (groups.size > 0) guardianInput();
  });
  guardian.unref();
  input = guardian.stdin as Socket;
  // A write fails only when the guardian is gone, and its successor is told of every group.
  input.on("error", () => {}).unref();
  for (const id of groups) input.write(`add ${id}\n`);
  return input;
}

/** Call the result once the group is gone: its id may then be given to someone else's process. */
function guard(id: number): () => void {
  groups.add(id);
  return () => {
    groups.delete(id);
    input?.write(`drop ${id}\n`);
  };
}

/** False once the group is empty. */
function signalGroup(id: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-id, signal);
  } catch {
    return false;
  }
}

/** A dead process stays in its group until it is reaped, which in a container with no init is never. */
async function holdsOnlyZombies(id: number): Promise<boolean> {
  if (process.platform !== "linux") return false;
  const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
  for (const pid of pids) {
    const stat = await readFile(`/proc/${pid}/stat`, "latin1").catch(() => "");
    const [state, _parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (Number(group) === id && state !== "Z") return false;
  }
  return true;
}

async function endsWithin(id: number, signal: NodeJS.Signals | 0, milliseconds: number): Promise<boolean> {
  if (!signalGroup(id, signal)) return true;
  const deadline = performance.now() + milliseconds;
  for (let pause = 5; performance.now() < deadline; pause = Math.min(pause * 2, 200)) {
    await sleep(pause);
    if (signalGroup(id, 0) && !(await holdsOnlyZombies(id))) continue;
    // In case one was born while we looked.
    signalGroup(id, "SIGKILL");
    return true;
  }
  return false;
}

/** Has a group that was started elsewhere die with the worker. The result kills what is left of it. */
export function guardGroup(id: number): () => Promise<void> {
  guardianInput().write(`add ${id}\n`);
  const release = guard(id);
  return () => endsWithin(id, "SIGKILL", STRAGGLERS).then(release);
}

async function drain(output: Readable): Promise<void> {
  if (output.closed) return;
  // The extra turn lets a busy event loop read what is already in the pipe.
  const timer = setTimeout(() => void nextTurn().then(() => output.destroy()), STRAGGLERS);
  await new Promise((resolve) => output.once("close", resolve));
  clearTimeout(timer);
}

/** Runs a shell in a process group of its own. Nothing of the group is left when this returns. */
export async function runGroup(request: GroupRequest): Promise<Exit> {
  request.signal.throwIfAborted();
  // Evaluated after the redirection, so that a syntax error reaches the log too.
  const launcher = `${ENLIST} exec 2>&1; eval "shift; $1"`;
  const child = spawn("/bin/sh", ["-ec", launcher, "script", request.script, ...request.args], {
    cwd: request.cwd,
    env: request.env,
    detached: true,
    stdio: [request.input === undefined ? "ignore" : "pipe", "pipe", "ignore", guardianInput()],
  });
  const exited = once(child, "exit") as Promise<Ending>;
  // With no process id the start failed, and `exited` rejects with the reason.
  if (child.pid === undefined) await exited;
  // A program may end without reading its input; its exit code says how it went.
  child.stdin?.on("error", () => {}).end(request.input);
  return supervise(child.pid!, exited, child.stdout!, request);
}

/** The same for a group that another process has forked, and whose end it reports. */
export function followGroup(
  id: number,
  exited: Promise<Ending>,
  output: Readable,
  request: GroupRequest,
): Promise<Exit> {
  guardianInput().write(`add ${id}\n`);
  return supervise(id, exited, output, request);
}

/** Undefined if the signal comes first. */
export async function abortedOr<Value>(
  work: Promise<Value>,
  signal: AbortSignal,
): Promise<Value | undefined> {
  if (signal.aborted) return undefined;
  let onAbort = (): void => {};
  const aborted = new Promise<undefined>((resolve) => (onAbort = () => resolve(undefined)));
  signal.addEventListener("abort", onAbort);
  return Promise.race([work, aborted]).finally(() => signal.removeEventListener("abort", onAbort));
}

async function supervise(
  id: number,
  exited: Promise<Ending>,
  output: Readable,
  request: GroupRequest,
): Promise<Exit> {
  const release = guard(id);
  output.setEncoding("utf8").on("data", request.onOutput);
  const ending = await abortedOr(exited, request.signal);
  // bash does not wait for the reader in `tee >(gzip > copy.gz)`, which has yet to write its last bytes.
  const leftWork = ending?.[0] === 0 && !(await endsWithin(id, 0, STRAGGLERS));
  if (!(await endsWithin(id, "SIGTERM", request.grace))) await endsWithin(id, "SIGKILL", STRAGGLERS);
  const [code, signal] = await exited;
  release();
  await drain(output);
  return { code, signal, leftWork };
}
