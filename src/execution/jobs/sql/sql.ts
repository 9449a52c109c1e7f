import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { z } from "zod";
import { json } from "../../../definitions/schemas/fields.ts";
import { messageOf, PermanentError } from "../../../model/errors.ts";
import type { JobContext, JobOutcome, JobType } from "../../../definitions/job-type.ts";
import { settlesWithin } from "../../../platform/within.ts";
import { outcomeUnknown } from "../remote/once.ts";
import { openMysql } from "./mysql.ts";
import { openPostgres } from "./postgres.ts";
import { CHECKS, RowCollector } from "./rows.ts";
import { type SqlSession, type SqlConnection, sqlConnection } from "./session.ts";
import { mysqlStatements, postgresStatements, type Statement } from "./statements.ts";
import { connectionName } from "../../../definitions/connections.ts";

const TEMPLATE =
  /\{\{-?\s*(date|slot|period|previous|previousRun|isLatest|partition|params|tasks|parent|run)\b/;
const NOT_TEMPLATED =
  "SQL is never templated. Put $1 (Postgres) or ? (MySQL) there, and the template under values";

const NEEDS_NO_TRANSACTION = 'Set "transaction: false" on the task.';
const STOP_AGAIN = 5000;
/** The code of a failure in which the queries ran, and their `check` did not hold. */
export const CHECK_FAILED = "check";

const query = z
  .string()
  .regex(/\S/, "The query is empty")
  .regex(/^[^\0]*$/, "The query holds a NUL. Save it as UTF-8")
  .refine((text) => !TEMPLATE.test(text), NOT_TEMPLATED);

const schema = z
  .strictObject({
    connection: connectionName,
    query: z
      .union([query, z.array(query).min(1)])
      .optional()
      .describe("One statement, or a list run in order"),
    file: z.string().optional().describe("A file of SQL, relative to the project"),
    values: z
      .array(json)
      .optional()
      .describe("Bound to $1, $2 (Postgres) or each ? (MySQL) of every statement"),
    check: z.enum(CHECKS).optional(),
    output: z.boolean().optional().describe("false keeps no rows"),
    transaction: z.boolean().optional().describe("false for statements such as VACUUM"),
  })
  .refine((task) => !task.query !== !task.file, "Give either query or file");

export type SqlSettings = z.infer<typeof schema>;
type Context = JobContext<SqlSettings>;

function open(connection: SqlConnection, log: (line: string) => void = () => {}): Promise<SqlSession> {
  return connection.type === "mysql" ? openMysql(connection) : openPostgres(connection, log);
}

async function textsOf({ settings, projectDir }: Context): Promise<string[]> {
  if (settings.query) return [settings.query].flat();
  const text = await readFile(resolve(projectDir, settings.file!))
    .then((bytes) => new TextDecoder("utf-8", { fatal: true }).decode(bytes))
    .catch((error: unknown) => {
      throw new PermanentError(`Cannot read ${settings.file} as UTF-8 text: ${messageOf(error)}`);
    });

  const problem = query.safeParse(text).error?.issues[0];
  if (problem) throw new PermanentError(`${settings.file}: ${problem.message}.`);
  return [text];
}

async function runStatements(
  session: SqlSession,
  statements: Statement[],
  context: Context,
): Promise<JobOutcome<never>> {
  const { check, output = true, transaction = true } = context.settings;
  const rows = new RowCollector(check);
  let changed = 0;
  if (transaction) await session.run("begin", []);
  for (const { text, values } of statements) {
    context.signal.throwIfAborted();
    changed += (await session.run(text, values, rows)).changed;
  }
  context.log(`${rows.count} rows returned, ${changed} changed`);
  // Leaving without a commit undoes the task's changes.
  const error = rows.failure();
  if (error) return { state: "failed", error, code: rows.queries > 0 ? CHECK_FAILED : undefined };
  if (output && !rows.fit) {
    throw new PermanentError(
      `The ${rows.count} rows are too many to keep. Return fewer, or set "output: false".`,
    );
  }
  context.signal.throwIfAborted();
  if (transaction) {
    await session.run("commit", []).catch((failure: unknown) => {
      const answered = session.isMistake(failure) || (failure as { code?: string }).code?.startsWith("40");
      throw answered || context.idempotent ? failure : outcomeUnknown("the commit", messageOf(failure));
    });
  } else if (await session.inTransaction()) {
    throw new PermanentError(
      "The statements began a transaction and never committed it, so it was rolled back.",
    );
  }
  return { state: "succeeded", output: output ? rows.kept : null };
}

/** Keeps trying until the statement has been stopped or has ended, since a retry must not run beside it. */
async function stop(session: SqlSession, work: Promise<unknown>, log: Context["log"]): Promise<void> {
  for (let first = true; ; first = false) {
    try {
      return await session.interrupt();
    } catch (error) {
      if (first) log(`The statement could not be stopped yet, and may still be running: ${messageOf(error)}`);
      if (await settlesWithin(work, STOP_AGAIN)) return;
    }
  }
}

export const sqlJob: JobType<SqlSettings, never> = {
  name: "sql",
  schema,
  literal: ["connection", "query", "file"],
  connections: { postgres: sqlConnection("postgres"), mysql: sqlConnection("mysql") },
  async start(context) {
    const { values = [], transaction = true } = context.settings;
    const texts = await textsOf(context);
    const connection = (await context.connection(context.settings.connection)) as SqlConnection;
    const statements = texts.flatMap((text) =>
      connection.type === "mysql"
        ? mysqlStatements(text, values)
        : postgresStatements(text, values, !transaction),
    );
    const session = await open(connection, context.log);
    const work = runStatements(session, statements, context);
    let interrupted: Promise<void> | undefined;
    function interrupt(): void {
      interrupted = stop(session, work, context.log).then(() => session.close());
    }
    context.signal.addEventListener("abort", interrupt);
    try {
      return await work;
    } catch (error) {
      const { detail, hint, code } = error as { detail?: string; hint?: string; code?: string };
      const advice = transaction && code === "25001" ? NEEDS_NO_TRANSACTION : hint;
      const message = [messageOf(error), detail, advice].filter(Boolean).join("\n");
      const permanent = error instanceof PermanentError || session.isMistake(error);
      return { state: "failed", error: message, permanent };
    } finally {
      context.signal.removeEventListener("abort", interrupt);
      await (interrupted ?? session.close());
    }
  },
  async probe(connection) {
    const session = await open(connection as SqlConnection);
    const rows = new RowCollector();
    await session.run("select version() as version", [], rows).finally(() => session.close());
    return (rows.kept[0]!.version as string).split(" on ")[0]!;
  },
};
