import { mkdtempSync, statSync } from "node:fs";
import { readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { duration } from "../../../definitions/schemas/fields.ts";
import { SECOND } from "../../../model/clock.ts";
import { PermanentError } from "../../../model/errors.ts";
import { LIMITS } from "../../../model/limits.ts";
import type { JobContext, JobOutcome } from "../../../definitions/job-type.ts";
import { describeFailure } from "./failure.ts";
import { type Exit, type GroupRequest, runGroup } from "./group.ts";
import { findInJson, type Json, tryParseJson } from "../../../model/json.ts";
import { OWN_NOTE } from "../../../model/task.ts";

/** The settings that every local process has. */
export const processFields = {
  cwd: z.string().optional().describe("The folder to run in, relative to the project"),
  grace: duration.optional().describe("From SIGTERM to SIGKILL; 5s by default"),
};

export interface TaskProcess {
  script: string;
  args?: string[];
  /** A program's text. It is put in a file, whose name is the last argument. */
  source?: string;
  input?: string;
  cwd?: string;
  grace?: number;
  /** An uncaught exception is then reported with its whole traceback. */
  isPython?: boolean;
  /** Stands in for `runGroup`. `scratch` is the attempt's own temporary folder. */
  launch?: (request: GroupRequest, scratch: string) => Promise<Exit>;
}

const INHERITED = ["PATH", "HOME", "USER", "LANG", "LC_ALL", "TMPDIR"];
const LEFT_WORK =
  "Stopped what was still running in the background. To let it finish, end the script with `wait`.";
/** Enough to reach the error above a JVM's stacks. */
const TAIL_CHARACTERS = 128_000;
/** Linux's limit on one argument or variable. */
const LONGEST_VALUE = 128 * 1024 - 1;

/** What a process inherits from the worker: enough to find its tools, and no secrets. */
export function cleanEnvironment(): Record<string, string> {
  const inherited = INHERITED.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : []));
  return Object.fromEntries(inherited) as Record<string, string>;
}

/** A private temporary folder. It may hold a socket, whose whole path must be under about 100 bytes. */
export function makeScratch(purpose: string): string {
  return mkdtempSync(join(Buffer.byteLength(tmpdir()) > 70 ? "/tmp" : tmpdir(), `signalbox-${purpose}-`));
}

function environmentOf(context: JobContext<unknown>, outputFile: string): Record<string, string> {
  return {
    ...cleanEnvironment(),
    PYTHONUNBUFFERED: "1",
    ...context.env,
    ...runVariables(context, outputFile),
  };
}

/** What a process is told of its run. */
export function runVariables(context: JobContext<unknown>, outputFile: string): Record<string, string> {
  return {
    SIGNALBOX_PIPELINE: context.run.pipeline,
    SIGNALBOX_TASK: context.task,
    SIGNALBOX_RUN_ID: String(context.run.id),
    SIGNALBOX_ATTEMPT: String(context.attempt),
    SIGNALBOX_KEY: context.key,
    SIGNALBOX_DATE: context.date,
    SIGNALBOX_SLOT: context.slot?.toISOString() ?? "",
    SIGNALBOX_PERIOD_START: context.period?.start.toISOString() ?? "",
    SIGNALBOX_PERIOD_END: context.period?.end.toISOString() ?? "",
    SIGNALBOX_PARTITION: context.partition?.key ?? "",
    ...(context.index !== undefined && { SIGNALBOX_INDEX: String(context.index) }),
    SIGNALBOX_OUTPUT: outputFile,
  };
}

export function refuseUnpassable(what: string, value: string): void {
  if (value.includes("\0")) throw new PermanentError(`${what} holds a NUL, which no process can be given.`);
  if (Buffer.byteLength(value) > LONGEST_VALUE) {
    throw new PermanentError(`${what} is over 128 KiB, the most a process can be given. Pass a file's name.`);
  }
}

/** Whole lines only: a cut could leave half a secret, which redaction would not recognise. */
export function lastLines(tail: string): string[] {
  const lines = tail.split(/[\r\n]+/).slice(tail.length < TAIL_CHARACTERS ? 0 : 1);
  return lines.map((line) => stripVTControlCharacters(line).trimEnd()).filter(Boolean);
}

async function readOutput(file: string): Promise<JobOutcome<never>> {
  const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  if (size > LIMITS.outputBytes) {
    throw new PermanentError(`The output is ${size} bytes; the limit is ${LIMITS.outputBytes}.`);
  }
  return { state: "succeeded", output: parseOutput(size === 0 ? "" : await readFile(file, "utf8")) };
}

/** The value in what a process wrote to $SIGNALBOX_OUTPUT. */
export function parseOutput(written: string): Json {
  const text = written.trim();
  const output = tryParseJson(text || "null");
  if (output !== undefined) return output;
  const nonFinite = nonFiniteIn(text);
  if (nonFinite) throw new PermanentError(`In $SIGNALBOX_OUTPUT, ${nonFinite}, which JSON cannot hold.`);
  throw new PermanentError(
    "What the task wrote to $SIGNALBOX_OUTPUT is not one JSON value (NaN and comments are not JSON).",
  );
}

const STRING_OR_NON_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity/g;

/** Python's json.dump writes NaN and Infinity bare. If that is all that ails the text, this says where. */
export function nonFiniteIn(text: string): string | undefined {
  const marked = text.replace(STRING_OR_NON_FINITE, (token) =>
    token[0] === '"' ? token : `"\\u0000${token}"`,
  );
  const isMark = (item: unknown): boolean => ["\0NaN", "\0Infinity", "\0-Infinity"].includes(item as string);
  const found = findInJson(tryParseJson(marked), isMark);
  return found && `${found.path || "it"} is ${(found.item as string).slice(1)}`;
}

/** Runs a task as a local process, and turns how it ended into the attempt's outcome. */
export async function runTaskProcess(
  context: JobContext<unknown>,
  {
    script,
    args = [],
    source,
    input,
    cwd: folder = ".",
    grace = 5 * SECOND,
    isPython = false,
    launch = runGroup,
  }: TaskProcess,
): Promise<JobOutcome<never>> {
  for (const [name, value] of Object.entries(context.env))
    refuseUnpassable(`env.${name}`, `${name}=${value}`);
  for (const value of [script, ...args]) refuseUnpassable("The script or an argument", value);
  const cwd = resolve(context.projectDir, folder);
  if (folder !== "." && !(await stat(cwd).catch(() => undefined))?.isDirectory()) {
    throw new PermanentError(`There is no folder ${cwd} to run in.`);
  }
  const scratch = makeScratch("task");
  const outputFile = join(scratch, "output.json");
  let tail = "";
  const sourceFile = join(scratch, "script");
  try {
    if (source !== undefined) await writeFile(sourceFile, source);
    const exit = await launch(
      {
        script,
        args: source === undefined ? args : [...args, sourceFile],
        input,
        cwd,
        env: environmentOf(context, outputFile),
        grace,
        signal: context.signal,
        onOutput(chunk) {
          context.write(chunk);
          tail += chunk;
          if (tail.length > 2 * TAIL_CHARACTERS) tail = tail.slice(-TAIL_CHARACTERS);
        },
      },
      scratch,
    );
    // A script that tidies up on SIGTERM may exit with 0, but it has not done its work.
    context.signal.throwIfAborted();
    if (exit.leftWork) context.log(OWN_NOTE + LEFT_WORK);
    if (exit.code === 0) return await readOutput(outputFile);
    const lines = lastLines(tail).map((line) =>
      line.replaceAll(`${scratch}/`, "").replace(`File "${context.projectDir}/`, 'File "'),
    );
    return { state: "failed", error: describeFailure(exit, lines, isPython), code: exit.code ?? undefined };
  } finally {
    // The next task need not wait for this.
    void rm(scratch, { recursive: true, force: true }).catch(() => {});
  }
}
