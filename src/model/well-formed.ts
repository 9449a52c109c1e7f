/** Text that was cut may end in half a surrogate pair, which Postgres refuses. */
export function wellFormed(text: string): string {
  return Buffer.from(text).toString();
}
