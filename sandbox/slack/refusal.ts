/** An `ok: false` answer. `code` is Slack's own error code. */
export class Refusal extends Error {
  readonly code: string;
  readonly details: string[];

  constructor(code: string, details: string[] = []) {
    super([code, ...details].join(": "));
    this.code = code;
    this.details = details;
  }
}
