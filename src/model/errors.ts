export type RefusalCode = "invalid" | "not_found" | "forbidden" | "conflict" | "too_large" | "unavailable";

/** A request that we turn down, with nothing changed. The message is for the person: the cause, and what would work. */
export class Refusal extends Error {
  readonly code: RefusalCode;
  /** Problems by parameter name, for a form to show beside its fields. */
  readonly fields: Record<string, string>;

  constructor(code: RefusalCode, message: string, fields: Record<string, string> = {}) {
    super(message);
    this.code = code;
    this.fields = fields;
  }
}

export class PreviewChanged extends Refusal {
  constructor() {
    super("conflict", "The runs have changed since that preview, so nothing was started. Preview it again.");
  }
}

export function noSuchRun(id: number): Refusal {
  return new Refusal("not_found", `There is no run ${id}.`);
}

export function keyInUse(key: string): Refusal {
  return new Refusal(
    "conflict",
    `The idempotency key "${key}" was used for a different request, so nothing was started. Give each request its own key.`,
  );
}

/** Thrown by a task to fail at once: trying again would not help. */
export class PermanentError extends Error {}

const UNKNOWN_CA = /self.signed certificate|unable to (verify the first|get (local )?issuer) certificate/;
const CA_ADVICE = "(its CA is unknown: see SIGNALBOX_CA_FILE)";

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A refused connection to a name with several addresses has no message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  const cause = error.cause === undefined ? "" : messageOf(error.cause);
  const { message } = error;
  const own = UNKNOWN_CA.test(message) && !message.includes(CA_ADVICE) ? `${message} ${CA_ADVICE}` : message;
  return own.includes(cause) ? own : `${own}: ${cause}`;
}
