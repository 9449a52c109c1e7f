import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { Roster } from "../../../platform/roster.ts";
import type { Database } from "../../../platform/storage/database.ts";
import { Stopper } from "../../worker/stopper.ts";
import {
  type CallMessage,
  type ClockReading,
  type FromChild,
  type IdleState,
  sendable,
  type SentError,
  timeBy,
  type ToChild,
  unpack,
} from "../messages.ts";
import { fence, openTaskDatabase } from "./database.ts";
import { type Attempt, currentAttempt, hearAnswer, tell, tellOutput } from "./link.ts";
import { perform } from "./perform.ts";
import { type Api, ProjectCode } from "./project-code.ts";

type Done = FromChild & { kind: "done" };

/** What this process has at work for itself: its pipes to the worker, and the turn of the loop that is running. */
const OWN_RESOURCES = /^(PipeWrap|Immediate|\w*WriteWrap|CloseReq|ShutdownWrap)$/;

const LISTEN_EVERY = 250;

const die = (): unknown => process.kill(-process.pid, "SIGKILL");

function isIn(folder: string): boolean {
  try {
    return process.cwd() === folder;
  } catch {
    // The working folder has been deleted.
    return false;
  }
}

function idleState(home: string): IdleState {
  const busy = process.getActiveResourcesInfo().some((name) => !OWN_RESOURCES.test(name));
  // After a `chdir`, another pipeline's relative paths would name the wrong files.
  return { leftovers: busy || !isIn(home), residentBytes: process.memoryUsage.rss() };
}

/** Code can throw anything, even what cannot be turned into text. */
function described(error: unknown): SentError {
  try {
    return sendable(error);
  } catch {
    return sendable("It threw something that is not an error.");
  }
}

/** Turns what would end or escape the process into messages about the attempt that did it. */
function contain(): void {
  const stray = (error: unknown): void =>
    tell({ kind: "stray", id: currentAttempt.getStore()?.id, error: described(error) });
  process.on("uncaughtException", stray).on("unhandledRejection", stray);
  // A service manager may send these to every process of the service. The worker decides when this one ends.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
  process.on("disconnect", die);
  process.exit = (code) => {
    const error = new Error(`The code called process.exit(${code ?? ""}). Return or throw instead.`);
    if (currentAttempt.getStore()) stray(error);
    throw error;
  };
  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
      tellOutput(
        currentAttempt.getStore()?.id,
        typeof chunk === "string" ? chunk : Buffer.from(chunk).toString(),
      );
      const written = rest.at(-1);
      if (typeof written === "function") process.nextTick(written);
      return true;
    };
  }
  subscribe("child_process", (message) => {
    const subprocess = (message as { process: ChildProcess }).process;
    const subprocesses = currentAttempt.getStore()?.subprocesses.add(subprocess);
    subprocess.once("exit", () => subprocesses?.delete(subprocess));
  });
}

/** For an attempt that must end while others in this process go on. */
function cutOff(attempt: Attempt): void {
  fence(attempt);
  for (const subprocess of attempt.subprocesses) subprocess.kill("SIGKILL");
}

/** A child's whole life: it runs the calls that its worker sends, until it is killed. */
export function serveWorker(api: Api): void {
  const attempts = new Roster<number, Attempt>();
  const toBegin: (() => void)[] = [];
  const finished: Done[] = [];
  let stepping = false;
  let silence = 0;
  let home: string;
  let serving: ToChild & { kind: "serve" };
  let code: ProjectCode;
  let database: Database | undefined;
  let settings: unknown;
  let functions: string[];
  let clock: ClockReading;
  const around = {
    database: () => (database ??= openTaskDatabase(serving.embedded, serving.name)),
    now: () => new Date(Math.round(timeBy(clock))),
  };

  /**
   * Each turn of the loop tells what has finished and then begins one call. So a rejection that a task left behind is
   * heard before its result, and no result waits behind a task that blocks or crashes.
   */
  function step(): void {
    stepping = false;
    for (const { id } of finished) attempts.delete(id);
    if (finished.length > 0 && attempts.size === 0) finished.at(-1)!.idle = idleState(home);
    tell(...finished.splice(0));
    toBegin.shift()?.();
    if (toBegin.length > 0) stepSoon();
  }

  function stepSoon(): void {
    if (!stepping) currentAttempt.run(undefined, () => setImmediate(step));
    stepping = true;
  }

  function accept(call: CallMessage): void {
    const { id } = call;
    call.functions ??= functions;
    const attempt: Attempt = {
      id,
      stopper: new Stopper(),
      fenced: false,
      connections: new Set(),
      subprocesses: new Set(),
    };
    attempts.set(id, attempt);
    function finish(result: Pick<Done, "json" | "error">): void {
      if (attempt.stopper.reason) cutOff(attempt);
      finished.push({ kind: "done", id, ...result });
      stepSoon();
    }
    const given = { ...around, code, settings };
    toBegin.push(() => {
      currentAttempt
        .run(attempt, () => perform(call, attempt, given))
        .then(
          (json) => finish({ json }),
          (error: unknown) => finish({ error: described(error) }),
        );
    });
  }

  function hear(message: ToChild): void {
    switch (message.kind) {
      case "call":
        return accept(message);
      case "answer":
        return hearAnswer(message);
      case "abort": {
        const attempt = attempts.get(message.id);
        return currentAttempt.run(attempt, () => attempt?.stopper.stop(new Error(message.reason)));
      }
      case "fence":
        return attempts.get(message.id) ? cutOff(attempts.get(message.id)!) : undefined;
      case "alive":
        return;
      case "module":
        return code.add(message.module);
      case "common":
        functions = message.functions;
        return void (settings = unpack(message.settings));
      case "clock":
        return void (clock = message.reading);
      case "serve": {
        const { dir, cwd, env } = (serving = message).location;
        code = new ProjectCode(dir, api);
        Object.assign(process.env, env);
        if (cwd) process.chdir(cwd);
        home = process.cwd();
      }
    }
  }

  contain();
  process.on("message", (messages: ToChild[]) => {
    silence = 0;
    for (const message of messages) hear(message);
    if (!stepping && toBegin.length > 0) step();
  });
  // A frozen worker loses its leases, and its tasks must not run on beside their replacements. Counting ticks leaves
  // out the time in which this process was itself frozen or blocked.
  setInterval(() => {
    if (attempts.size === 0 || (silence += LISTEN_EVERY) <= serving.patience) return;
    tell({ kind: "forsaken" });
    die();
  }, LISTEN_EVERY).unref();
  tell({ kind: "ready" });
}
