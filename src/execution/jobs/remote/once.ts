import { messageOf, PermanentError } from "../../../model/errors.ts";
import type { JobContext, JobOutcome, StopOutcome } from "../../../definitions/job-type.ts";
import { isUnopened } from "../../../platform/network/unopened.ts";

// For platforms that cannot recognise a repeated start. A checkpoint is saved before the request goes out, and cleared
// only if the request is known to have started nothing. A worker that finds it must not simply send again.

type Sender = Pick<JobContext<unknown>, "checkpoint" | "key" | "now">;

/** The platform turned the request away for now, without acting on it. */
export class TurnedAway extends Error {}

/** A header that cannot be written, a connection that never opened, a proxy that said no, or a certificate that is not trusted. */
const NO_CONNECTION =
  /^ERR_(INVALID_CHAR|INVALID_HTTP_TOKEN|PROXY)$|^UND_ERR_(INVALID_ARG|CONNECT_TIMEOUT)$|CERT|^UNABLE_TO_VERIFY/;

function neverSent(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.every(neverSent);
  if (!(error instanceof Error)) return false;
  const { syscall, code } = error as NodeJS.ErrnoException;
  return (
    isUnopened(error) ||
    syscall === "connect" ||
    syscall === "getaddrinfo" ||
    NO_CONNECTION.test(code ?? "") ||
    neverSent(error.cause)
  );
}

function startedNothing(error: unknown): boolean {
  return error instanceof TurnedAway || error instanceof PermanentError || neverSent(error);
}

/** When this attempt's start went out, if it may have arrived. */
export function sentAt({ checkpoint, key }: Sender): Date | undefined {
  const note = checkpoint.value as { key?: string; sentAt: string } | null | undefined;
  return note?.key === key ? new Date(note.sentAt) : undefined;
}

export async function sendNoted<Result>(context: Sender, send: () => Promise<Result>): Promise<Result> {
  await context.checkpoint.save({ key: context.key, sentAt: context.now().toISOString() });
  try {
    return await send();
  } catch (error) {
    if (startedNothing(error)) await context.checkpoint.save(null);
    throw error;
  }
}

/**
 * For a start that threw. While `patience` lasts it is thrown on, which has it tried again with the same key. After
 * that the attempt fails, and since `sendOnce` lets only what is safe to repeat get here, the task's retries apply.
 */
export function giveUpAfter(
  patience: number,
  context: JobContext<unknown>,
  error: unknown,
): JobOutcome<never> {
  const waited = context.now().getTime() - context.startedAt.getTime();
  if (error instanceof PermanentError || waited < patience || sentAt(context)) throw error;
  return { state: "failed", error: messageOf(error) };
}

/** It is permanent: a retry could do the work a second time, so that is left to a person. */
export function outcomeUnknown(what: string, why: string): PermanentError {
  return new PermanentError(`Outcome unknown: ${what} may have run (${why}). Check before you rerun it.`);
}

/** For a cancel of what `sendOnce` began, which nothing can call back. */
export function stopUnstoppable(context: JobContext<unknown>): StopOutcome {
  return context.idempotent || sentAt(context) ? "abandoned" : "stopped";
}

/** Sends a start that nothing can look up afterwards, at most once unless the task says a repeat is harmless. */
export async function sendOnce<Result>(
  context: JobContext<unknown>,
  what: string,
  send: () => Promise<Result>,
): Promise<Result> {
  if (context.idempotent) return send();
  if (sentAt(context)) throw outcomeUnknown(what, "the worker that sent the request was lost");
  context.signal.throwIfAborted();
  try {
    return await sendNoted(context, send);
  } catch (error) {
    throw startedNothing(error) || !sentAt(context) ? error : outcomeUnknown(what, messageOf(error));
  }
}
