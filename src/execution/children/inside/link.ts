import { AsyncLocalStorage } from "node:async_hooks";
import type { ChildProcess } from "node:child_process";
import type pg from "pg";
import type { Stopper } from "../../worker/stopper.ts";
import { clipped, type FromChild, pack, received, type ToChild, unpack } from "../messages.ts";

/** One call that this child was given. It lives for as long as anything that it started does. */
export interface Attempt {
  id: number;
  stopper: Stopper;
  /** It may use the database no more. */
  fenced: boolean;
  connections: Set<pg.PoolClient>;
  subprocesses: Set<ChildProcess>;
}

/** Tells whose doing an exception, a line of output, a query or a subprocess is. */
export const currentAttempt = new AsyncLocalStorage<Attempt | undefined>();

const sendToWorker = process.send!.bind(process);
// Some libraries take this as a sign that a process manager is listening.
delete process.send;

const MOST_IN_TRANSIT = 16;
const unsent: FromChild[] = [];
let inTransit = 0;

function flush(): void {
  if (unsent.length === 0) return;
  sendToWorker(unsent.splice(0), () => {
    inTransit--;
    flush();
  });
  inTransit++;
}

/** At once, since the code that runs next may never yield. Only a flood of output waits, and is then sent together. */
export function tell(...messages: FromChild[]): void {
  for (const message of messages) unsent.push(message);
  flush();
}

export function tellOutput(id: number | undefined, text: string): void {
  const last = unsent.at(-1);
  if (last?.kind === "output" && last.id === id && last.text.length < 1024 * 1024) last.text += clipped(text);
  else unsent.push({ kind: "output", id, text: clipped(text) });
  if (inTransit < MOST_IN_TRANSIT) flush();
}

type Answer = ToChild & { kind: "answer" };
const questions = new Map<number, (answer: Answer) => void>();
let lastQuestion = 0;

/** Calls a function in the worker. `learn` hears of the secrets that the attempt knows by then. */
export async function ask<Value>(
  id: number | undefined,
  name: string,
  args: unknown[],
  learn?: (secrets: readonly string[]) => void,
): Promise<Value> {
  const question = ++lastQuestion;
  // Earlier messages go first, so that arguments which cannot be cloned take none with them.
  flush();
  tell({ kind: "invoke", id, name, args: pack(args), question });
  const { value, error, secrets } = await new Promise<Answer>((resolve) => questions.set(question, resolve));
  if (secrets) learn?.(secrets);
  if (error) throw received(error);
  return unpack(value!);
}

export function hearAnswer(answer: Answer): void {
  questions.get(answer.question)?.(answer);
  questions.delete(answer.question);
}
