/** Text that was cut may end in half a surrogate pair, and a JSON value may hold a NUL. Postgres refuses both. */
export function wellFormed(text: string): string {
  return Buffer.from(text).toString().replaceAll("\0", "\uFFFD");
}
