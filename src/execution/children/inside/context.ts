import type { JobContext } from "../../../definitions/job-type.ts";
import type { TaskContext } from "../../../definitions/task-context.ts";
import { copyJson, type Json, parseJson } from "../../../model/json.ts";
import { Redactor } from "../../../platform/secrets/redactor.ts";
import type { Database } from "../../../platform/storage/database.ts";
import { valueJson } from "../../worker/reports.ts";
import { type CallMessage, pack } from "../messages.ts";
import { ask, type Attempt, tell, tellOutput } from "./link.ts";

type Fields = Record<string, unknown>;

export interface Surroundings {
  database: () => Database;
  now: () => Date;
}

function notify(id: number, name: string, value: unknown): void {
  tell({ kind: "invoke", id, name, args: pack([copyJson(value)]) });
}

/** Knows what the attempt's redactor in the worker knows, and tells that one what it learns. */
export class MirroredRedactor extends Redactor {
  readonly #id: number;

  constructor({ id, secrets = [] }: CallMessage) {
    super();
    this.#id = id;
    this.learn(secrets);
  }

  learn(secrets: readonly string[]): void {
    for (const secret of secrets) super.hide(secret);
  }

  override hide(secret: string): void {
    super.hide(secret);
    notify(this.#id, "secrets.hide", secret);
  }
}

/** Puts a context together again: the data that was sent, functions that ask the worker, and what is made here. */
export function contextOf(
  { id, functions }: CallMessage,
  data: Fields,
  attempt: Attempt,
  { database, now }: Surroundings,
  redactor?: MirroredRedactor,
): TaskContext & JobContext<unknown> {
  const learn = (secrets: readonly string[]): void => redactor?.learn(secrets);
  for (const path of functions!) {
    const dot = path.indexOf(".");
    const holder = dot < 0 ? data : ((data[path.slice(0, dot)] ??= {}) as Fields);
    holder[path.slice(dot + 1)] = (...args: unknown[]) => ask(id, path, args, learn);
  }
  const context = Object.assign(data, {
    now,
    log: (line: string) => tellOutput(id, `${line}\n`),
    progress: (progress: unknown) => notify(id, "progress", progress),
    ...(redactor && {
      write: (chunk: string) => tellOutput(id, String(chunk)),
      redact: (text: string) => redactor.text(text),
    }),
  }) as unknown as TaskContext & JobContext<unknown>;
  Object.defineProperties(context, {
    signal: { configurable: true, enumerable: true, get: () => attempt.stopper.signal },
    db: { configurable: true, enumerable: true, get: () => database().knex },
    sql: { configurable: true, enumerable: true, get: database },
  });
  const { secrets, checkpoint, partitions } = context;
  secrets.hide = (value) => (redactor ? redactor.hide(value) : notify(id, "secrets.hide", value));
  // These store JSON, which a clone is not: it ignores `toJSON`, and refuses functions.
  checkpoint.save = async (value) => {
    await ask(id, "checkpoint.save", [parseJson<Json>(valueJson(value) ?? "null")]);
    checkpoint.value = value;
  };
  partitions.put = async (set, key, edit) => ask(id, "partitions.put", [set, key, copyJson(edit)], learn);
  return context;
}
