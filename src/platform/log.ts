import type { Writable } from "node:stream";
import { type Logger, pino } from "pino";
import type { Environment } from "./environment.ts";

const MOST_UNWRITTEN = 1024 * 1024;

/**
 * The server's log. Work matters more than its log, so lines that a full disk or a slow or absent reader cannot take
 * are counted and dropped. pino's own destination would wait, or throw.
 */
export function openLog(env: Environment, output: Writable): Logger {
  let lost = 0;
  const written = (error: Error | null | undefined): void => {
    if (error) lost++;
    if (error || lost === 0 || output.writableLength > 0) return;
    const count = lost;
    lost = 0;
    log.warn({ lost: count }, "Standard output could not take some lines of this log");
  };
  const write = (line: string): void => {
    if (output.writableLength > MOST_UNWRITTEN) lost++;
    else output.write(line, written);
  };
  const log = pino({ level: env.LOG_LEVEL || "info" }, { write });
  return log;
}
