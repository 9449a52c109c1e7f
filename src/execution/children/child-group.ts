import { type ChildProcess, fork } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { extname } from "node:path";
import type { Readable } from "node:stream";
import { fileURLToPath, pathToFileURL } from "node:url";
import { SECOND } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import type { Environment } from "../../platform/environment.ts";
import { settlesWithin } from "../../platform/within.ts";
import { guardGroup } from "../jobs/process/group.ts";
import type { FromChild, ToChild } from "./messages.ts";

const EXTENSION = extname(import.meta.url);
const ENTRY = fileURLToPath(new URL(`../../child${EXTENSION}`, import.meta.url));
/** For when Signalbox itself runs from its source. */
const LOADER =
  EXTENSION === ".ts" ? ["--import", pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href] : [];
const LONGEST_LINE = 64 * 1024;

export interface Listener {
  message(message: FromChild): void;
  /** Whole lines that were written past `process.stdout`, as by a subprocess or by Node as it dies. */
  output(text: string): void;
  /** It is dead or about to be. */
  ending(): void;
}

/** A child as the operating system sees it: a process group of its own, which signals to the worker's do not reach. */
export class ChildGroup {
  /** Says how it ended, once its whole group is dead and its last messages have been heard. */
  readonly ended: Promise<string>;
  readonly #process: ChildProcess;
  readonly #megabytes: number;
  readonly #listener: Listener;
  #unsent: ToChild[] = [];
  #cause: string | undefined;
  #kill: (() => Promise<void>) | undefined;

  constructor(env: Environment, megabytes: number, listener: Listener) {
    this.#megabytes = megabytes;
    this.#listener = listener;
    const child = (this.#process = fork(ENTRY, {
      env,
      execArgv: [...LOADER, `--max-old-space-size=${megabytes}`],
      detached: true,
      serialization: "advanced",
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    }));
    child.on("message", (messages: FromChild[]) => {
      try {
        for (const message of messages) listener.message(message);
      } catch (error) {
        this.kill(`sent what the worker cannot read (${messageOf(error)})`);
      }
    });
    for (const stream of [child.stdout, child.stderr]) {
      readLines(stream, (text) => {
        if (text.includes("JavaScript heap out of memory")) this.#cause ??= this.#outOfMemory;
        listener.output(text);
      });
    }
    if (child.pid !== undefined) {
      this.#kill = guardGroup(child.pid);
      // When the machine runs out of memory, Linux should pick this and not the worker.
      writeFile(`/proc/${child.pid}/oom_score_adj`, "1000").catch(() => {});
    }
    const closed = new Promise((resolve) => child.once("close", resolve));
    this.ended = new Promise<string>((resolve) => {
      child.on(
        "error",
        (error) => child.pid === undefined && resolve(`could not start (${messageOf(error)})`),
      );
      child.once("exit", (code, signal) =>
        resolve(signal ? `was ended by ${signal}` : `exited with code ${code}`),
      );
    }).then(async (how) => {
      listener.ending();
      await this.#kill?.();
      // A daemon may have left with the pipes.
      await settlesWithin(closed, SECOND);
      for (const stream of [child.stdout, child.stderr]) stream?.destroy();
      return this.#cause ?? how;
    });
  }

  /** What is sent in one turn of the event loop travels together. */
  send(message: ToChild): void {
    if (this.#unsent.push(message) > 1) return;
    process.nextTick(() => {
      try {
        // If the child is gone, `ended` tells.
        this.#process.send(this.#unsent.splice(0), () => {});
      } catch (error) {
        this.kill(`could not be sent its work (${messageOf(error)})`);
      }
    });
  }

  kill(cause: string): void {
    this.#cause ??= cause;
    this.#listener.ending();
    this.#process.kill("SIGKILL");
  }

  /** Node limits only its heap, and buffers lie outside that. Other systems than Linux go without this check. */
  async checkMemory(): Promise<void> {
    const status = await readFile(`/proc/${this.#process.pid}/status`, "latin1").catch(() => "");
    if (Number(/^VmRSS:\s*(\d+)/m.exec(status)?.[1]) > this.#megabytes * 1024) this.kill(this.#outOfMemory);
  }

  get #outOfMemory(): string {
    return `used more than ${this.#megabytes} MiB of memory (SIGNALBOX_CODE_MEMORY)`;
  }
}

function readLines(stream: Readable | null | undefined, onLines: (text: string) => void): void {
  let held = "";
  stream?.setEncoding("utf8").on("data", (chunk: string) => {
    const text = held + chunk;
    const end = text.lastIndexOf("\n") + 1 || (text.length > LONGEST_LINE ? text.length : 0);
    held = text.slice(end);
    if (end > 0) onLines(text.slice(0, end));
  });
  stream?.on("end", () => held && onLines(`${held}\n`));
}
