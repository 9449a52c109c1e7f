/**
 * `address` and `credentials` need a person. `unreachable` and `busy` may pass. `reply` and `too_large` are about one answer,
 * such as a body that is not MDS.
 */
export type FeedFault = "address" | "credentials" | "unreachable" | "busy" | "reply" | "too_large";

/** Its message never quotes a query string or a reply, since either may hold a secret. */
export class FeedError extends Error {
  readonly fault: FeedFault;
  /** Set when the sign-in's address is at fault, and not the feed's: the field of the credentials that holds it. */
  signInField: "tokenUrl" | "loginUrl" | undefined;

  constructor(fault: FeedFault, message: string) {
    super(message);
    this.name = "FeedError";
    this.fault = fault;
  }

  get needsPerson(): boolean {
    return this.fault === "address" || this.fault === "credentials";
  }
}

export const CREDENTIALS_REFUSED = "refused the credentials";
