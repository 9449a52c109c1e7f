import { closeSync, fstatSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { until } from "./until.ts";

export const wallClock = (): number => performance.timeOrigin + performance.now();

/**
 * In every system, a task's only work is to append the time to one file. So no system's own
 * bookkeeping is trusted, waiting puts no load on it, and a task that is skipped or run twice shows.
 */
export class Marks {
  readonly path: string;
  #offset = 0;

  constructor(path: string) {
    this.path = path;
    this.clear();
  }

  clear(): void {
    writeFileSync(this.path, "");
    this.#offset = 0;
  }

  /** Milliseconds since the epoch, earliest first. */
  read(): number[] {
    return this.#lines()
      .map((line) => Number.parseFloat(line) * 1000)
      .sort((a, b) => a - b);
  }

  /** The marks since the last call. A function task notes its run after the time. */
  added(): { time: number; run: string }[] {
    const file = openSync(this.path, "r");
    const buffer = Buffer.allocUnsafe(fstatSync(file).size - this.#offset);
    const text = buffer.toString("latin1", 0, readSync(file, buffer, 0, buffer.length, this.#offset));
    closeSync(file);
    this.#offset += text.lastIndexOf("\n") + 1;
    return text
      .split("\n")
      .slice(0, -1)
      .map((line) => ({ time: Number.parseFloat(line) * 1000, run: line.split(" ")[1] ?? "" }));
  }

  reach(count: number): Promise<void> {
    return until(`${count} tasks to run`, () => this.#lines().length >= count, 25);
  }

  #lines(): string[] {
    return readFileSync(this.path, "latin1").split("\n").slice(0, -1);
  }
}

export const markInPython = (path: string, imported = "time"): string => `import time

def mark():
    __import__("${imported}")
    with open(${JSON.stringify(path)}, "a") as marks:
        marks.write(f"{time.time()}\\n")
`;

/** For a file in a project folder. The path is relative, so that the source and its version are the same in every run. */
export const MARK_IN_JAVASCRIPT = `import { openSync, writeSync } from "node:fs";

const marks = openSync("marks", "a");
const mark = async (context) => void writeSync(marks, (performance.timeOrigin + performance.now()) / 1000 + " " + (context?.run.id ?? "") + "\\n");`;
