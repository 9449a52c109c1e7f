/** A NUL or half a surrogate pair can be stored inside JSON, but not as text. */
export function isUnstorableText(value: unknown): boolean {
  return typeof value === "string" && /[\0\p{Surrogate}]/u.test(value);
}

/** Text that was cut may end in half a surrogate pair, and a JSON value may hold a NUL. Postgres refuses both. */
export function wellFormed(text: string): string {
  return Buffer.from(text).toString().replaceAll("\0", "\uFFFD");
}
