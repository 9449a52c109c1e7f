import { createHash } from "node:crypto";
import type { JobContext, JobOutcome, JobType } from "../../../definitions/job-type.ts";
import { day } from "../../../model/calendar/labels.ts";
import { dateIn, timeIn } from "../../../model/calendar/zones.ts";
import { MINUTE } from "../../../model/clock.ts";
import { messageOf, PermanentError } from "../../../model/errors.ts";
import { type Checks, endOfWait, WAIT_JOB } from "../../../model/runs/wait.ts";
import { count, durationText, firstLine } from "../../../model/text/words.ts";
import { httpJob } from "../http/http.ts";
import { scriptJob } from "../script.ts";
import { sqlJob } from "../sql/sql.ts";
import { type Answer, runCheck, subjectOf } from "./checks.ts";
import { type WaitOptions, waitSchema, type WaitSettings } from "./settings.ts";

type Context = JobContext<WaitSettings>;

const NO_CHECKS: Checks = { count: 0, errors: 0, said: "", logged: 0 };
/** The log has the checks that say something new, up to this many, and then only every hundredth. */
const MOST_LOGGED = 20;
const PRINTED_KEPT = 64_000;
const LINES_LOGGED = 20;

function waitForTime(context: Context, time: string): JobOutcome<Checks> {
  const { zone } = context;
  const end = endOfWait(time, context.startedAt, context)!;
  const checkIn = end.getTime() - context.now().getTime();
  if (checkIn <= 0) return { state: "succeeded" };
  const detail = `${timeIn(end, zone)} ${zone} on ${day(dateIn(end, zone))}`;
  return { state: "waiting", handle: NO_CHECKS, checkIn, detail };
}

/** Makes one check, within its own time limit. What it prints is held back, as most checks print the same. */
async function ask(context: Context, wait: WaitOptions, number: number): Promise<[Answer, string]> {
  const { checkTimeout = 5 * MINUTE } = wait;
  const overdue = new AbortController();
  const timer = setTimeout(() => overdue.abort(), Math.min(checkTimeout, 2 ** 31 - 1));
  let printed = "";
  function write(chunk: string): void {
    printed += chunk;
    // Whole lines go, since redaction would not recognise half a secret.
    if (printed.length > 2 * PRINTED_KEPT) printed = printed.slice(-PRINTED_KEPT).replace(/^.*/, "…");
  }
  const own = {
    write,
    log: (line: string) => write(`${line}\n`),
    signal: AbortSignal.any([context.signal, overdue.signal]),
    idempotent: true,
    // A server answers a repeated idempotency key with its first reply.
    key: `${context.key}-${number.toString(36)}`,
  };
  const answer = await runCheck({ ...context, ...own }, wait).catch((error: unknown): Answer => ({
    is: error instanceof PermanentError ? "broken" : "error",
    said: messageOf(error),
  }));
  clearTimeout(timer);
  if (answer.is === "ready" || !overdue.signal.aborted) return [answer, printed];
  return [
    { is: "error", said: `it was stopped after ${durationText(checkTimeout)} (checkTimeout)` },
    printed,
  ];
}

async function check(context: Context, wait: WaitOptions, before: Checks): Promise<JobOutcome<Checks>> {
  const { every = MINUTE, maxErrors = 5 } = wait;
  const number = before.count + 1;
  const subject = subjectOf(wait, context.redact);
  const [answer, printed] = await ask(context, wait, number);
  // A check that a cancel or a restart cut short has said nothing.
  if (context.signal.aborted) return { state: "waiting", handle: before, checkIn: 0, detail: subject };

  function log(verdict: string, lines = Infinity): void {
    context.log(`Check ${count(number)} at ${context.now().toISOString().slice(0, 19)}Z: ${verdict}`);
    if (printed.trim()) context.log(context.redact(printed).trimEnd().split("\n").slice(-lines).join("\n"));
  }
  if (answer.is === "ready") {
    log("ready");
    return { state: "succeeded", output: answer.output };
  }
  const errors = answer.is === "not-yet" || answer.is === "failed" ? 0 : before.errors + 1;
  const cause = firstLine(context.redact(answer.said));
  if (answer.is === "broken" || answer.is === "failed" || errors >= maxErrors) {
    log(`failed: ${cause}`);
    const error = `The check failed${errors > 1 ? ` ${errors} times in a row` : ""}: ${answer.said}`;
    return { state: "failed", error, permanent: answer.is === "broken" };
  }
  // A timestamp or a count in the answer is no news.
  const said = createHash("sha256")
    .update(answer.is + cause.replace(/\d+/g, ""))
    .digest("hex")
    .slice(0, 12);
  const logs = (said !== before.said && before.logged < MOST_LOGGED) || number % 100 === 0;
  if (logs) log(`${errors > 0 ? "failed" : "not yet"}: ${cause}`, LINES_LOGGED);
  return {
    state: "waiting",
    handle: { count: number, errors, said, logged: before.logged + Number(logs) },
    // So that a slow pace does not hide a fault for hours.
    checkIn: errors > 0 ? Math.min(every, MINUTE) : every,
    detail: `${subject} (last check${errors > 0 ? " failed" : ""}: ${cause})`,
  };
}

async function look(context: Context, checks: Checks): Promise<JobOutcome<Checks>> {
  const wait = typeof context.settings === "string" ? { until: context.settings } : context.settings;
  return wait.until ? waitForTime(context, wait.until) : check(context, wait, checks);
}

/** Waits for a time, a script, a query, a URL or other pipelines. Between checks it holds no worker and no place. */
export const waitJob: JobType<WaitSettings, Checks> = {
  name: WAIT_JOB,
  schema: waitSchema,
  literal: ["onTimeout", "idle"],
  wraps: [scriptJob, sqlJob, httpJob],
  adopts: true,
  start: (context) => look(context, NO_CHECKS),
  check: (checks, context) => look(context, checks),
};
