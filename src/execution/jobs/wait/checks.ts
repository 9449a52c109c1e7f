// One check of a wait: another job type does the work, and this reads what came of it.
import type { JobContext } from "../../../definitions/job-type.ts";
import { isTransient } from "../../../platform/http-client.ts";
import { parentInWords } from "../../../model/schedules/in-words.ts";
import { clip, some } from "../../../model/text/words.ts";
import { bodyOf, describeRefusal, statusIn, succeed } from "../http/follow.ts";
import { sendRequest } from "../http/http.ts";
import type { HttpSettings } from "../http/settings.ts";
import { scriptJob, type ScriptSettings } from "../script.ts";
import { CHECK_FAILED, sqlJob, type SqlSettings } from "../sql/sql.ts";
import { checkAfter, checkIdle } from "./other-runs.ts";
import type { WaitOptions } from "./settings.ts";

/** `error`: the check got no answer, but the next may. `broken`: none will. `failed`: the answer is no, until a retry. */
export type Answer =
  | { is: "ready"; output?: unknown }
  | { is: "not-yet" | "error" | "broken" | "failed"; said: string };

/** A shell's codes for a command that cannot be run. Those above them are for one that was killed. */
const CANNOT_RUN = [126, 127];
/** Programs that crash, or are turned away, mostly exit with the same 1 or 2 as `test` and `ls` do. */
const CRASHED =
  /^(Traceback \(most recent|Node\.js v\d|Exception in thread|panic: |(psql:.*)?(ERROR|FATAL):  )|syntax error|unexpected EOF|command not found|unbound variable|(operator|expression) expected|can't open file|permission denied|authentication failed|(invalid|illegal|unrecognized|unknown) option|access ?denied|unable to locate credentials|returned error: 40[13]|\(40[13]\)/im;
const NOT_YET_STATUSES = [202, 404, 409, 423, 425, 429, 503];

async function checkScript(context: JobContext<ScriptSettings>, { notYet }: WaitOptions): Promise<Answer> {
  const outcome = await scriptJob.start(context);
  if (outcome.state !== "failed") return { ...outcome, is: "ready" };
  const said = outcome.error.replace(/^The process failed without a message \((.*)\)$/, "$1");
  const code = Number(outcome.code);
  if (notYet?.includes(code)) return { is: "not-yet", said };
  if (CANNOT_RUN.includes(code)) return { is: "broken", said };
  return { is: !notYet && code < Math.min(...CANNOT_RUN) && !CRASHED.test(said) ? "not-yet" : "error", said };
}

async function checkSql(context: JobContext<SqlSettings>): Promise<Answer> {
  const outcome = await sqlJob.start({ ...context, settings: { check: "all-true", ...context.settings } });
  if (outcome.state !== "failed") return { ...outcome, is: "ready" };
  if (outcome.code === CHECK_FAILED)
    return { is: "not-yet", said: outcome.error.replace(/^Check failed: /, "") };
  return { is: outcome.permanent ? "broken" : "error", said: outcome.error };
}

async function checkHttp(context: JobContext<HttpSettings>, wait: WaitOptions): Promise<Answer> {
  const { exchange, reply } = await sendRequest(context);
  const said = describeRefusal(exchange.endpoint.url, reply);
  const accepted = exchange.options.accept?.includes(reply.status);
  if (!accepted && (wait.notYet ?? NOT_YET_STATUSES).includes(reply.status)) return { is: "not-yet", said };
  if (!accepted && !reply.ok) return { is: isTransient(reply.status) ? "error" : "broken", said };
  const status = wait.reply && statusIn(bodyOf(reply), wait.reply);
  if (status && status.is !== "succeeded")
    return { is: status.is === "failed" ? "broken" : "not-yet", said: status.said };
  // What is waited for may be a large file, which is no reason to fail.
  const outcome = succeed(exchange, reply);
  return { is: "ready", output: outcome.state === "succeeded" ? outcome.output : null };
}

export function runCheck(context: JobContext<unknown>, wait: WaitOptions): Promise<Answer> {
  if (wait.after)
    return checkAfter(context, typeof wait.after === "string" ? { pipeline: wait.after } : wait.after);
  if (wait.idle) return checkIdle(context, wait.idle);
  if (wait.script) return checkScript({ ...context, settings: wait.script }, wait);
  if (wait.sql) return checkSql({ ...context, settings: wait.sql });
  return checkHttp({ ...context, settings: wait.http! }, wait);
}

/** Ends "waiting for …". Of a URL it names the host alone, since a path or a query may be a secret. */
export function subjectOf(
  { script, sql, http, after, idle }: WaitOptions,
  redact: (text: string) => string,
): string {
  const quoted = (text: string): string => `"${clip(redact(text).trim().replace(/\s+/g, " "), 70)}"`;
  if (after) return `${typeof after === "string" ? after : parentInWords(after)} to succeed`;
  if (idle) return `${some(idle)} to be idle`;
  if (script) return `${quoted(typeof script === "string" ? script : script.run)} to succeed`;
  if (sql) return `${quoted(sql.file ?? [sql.query!].flat().at(-1)!)} on ${sql.connection}`;
  const { connection, url = "" } = typeof http === "string" ? { connection: undefined, url: http } : http!;
  return `${connection ?? (URL.canParse(url) ? new URL(url).host : "a URL")} to be ready`;
}
