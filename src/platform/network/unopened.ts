// A reset looks the same before a request and after it. Only the code that connects can tell them apart.

const failures = new WeakSet<Error>();

/** For an error that came while a connection was being opened, its TLS handshake included. */
export function markUnopened(error: Error): Error {
  failures.add(error);
  return error;
}

/** No request was sent on the connection that failed so. */
export function isUnopened(error: Error): boolean {
  return failures.has(error);
}
