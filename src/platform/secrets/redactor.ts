import { stripVTControlCharacters } from "node:util";
import { isJsonObject, type Json, parseJson, stringifyJson } from "../../model/json.ts";
import { partsOf } from "./parts.ts";

const MASK = "[redacted]";
// Masking anything shorter would mangle ordinary text and hide next to nothing.
const SHORTEST_SECRET = 4;

const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);

/** The ways a secret is likely to be printed. */
function spellings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const encoded = encodeURIComponent(bytes.toString());
  return [
    secret,
    // A key or certificate may be quoted a line at a time.
    ...secret
      .split("\n")
      .map((line) => line.trim())
      .filter((line) => line.length >= 4 * SHORTEST_SECRET),
    encoded,
    encoded.replace(/%[0-9A-F]{2}/g, (escape) => escape.toLowerCase()),
    encoded.replaceAll("%2F", "/"),
    new URLSearchParams({ s: secret }).toString().slice(2),
    inJson(secret),
    // As Python writes it, in JSON and in a repr.
    inJson(secret).replace(/[^\0-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
    secret.replaceAll("\\", "\\\\"),
    secret.replace(/[\\']/g, "\\$&"),
    // As `set -x` quotes it.
    secret.replaceAll("'", "'\\''"),
    bytes.toString("base64").replace(/=+$/, ""),
  ];
}

/** Masks known secrets in text. Redact before cutting: half a secret cannot be found. */
export class Redactor {
  /** Longest first, so that one secret inside another leaves nothing showing. */
  #hidden: string[];
  /** The same as they stand in JSON text. */
  #escaped: string[];
  /** Secrets that have been added already, so that adding one again costs nothing. */
  #secrets: string[];

  /** The lists are shared with `base` until one of the two learns a secret. */
  constructor(base?: Redactor) {
    [this.#hidden, this.#escaped, this.#secrets] = base
      ? [base.#hidden, base.#escaped, base.#secrets]
      : [[], [], []];
  }

  /** The same list for as long as it learns no other. */
  get secrets(): readonly string[] {
    return this.#secrets;
  }

  hide(secret: string): void {
    if (secret.length < SHORTEST_SECRET || this.#secrets.includes(secret)) return;
    const parts = [secret, ...partsOf(secret).filter((part) => part.length >= SHORTEST_SECRET)];
    this.#secrets = [...this.#secrets, secret];
    this.#hidden = [...new Set([...this.#hidden, ...parts.flatMap(spellings)])].sort(
      (a, b) => b.length - a.length,
    );
    this.#escaped = this.#hidden.map(inJson);
  }

  text(text: string): string {
    const masked = this.#mask(text);
    if (!masked.includes("\u001b")) return masked;
    // Colours inside a secret, as `grep --color` puts them, hide it from a search but not from a reader.
    const plain = stripVTControlCharacters(masked);
    const plainMasked = this.#mask(plain);
    return plainMasked === plain ? masked : plainMasked;
  }

  #mask(text: string): string {
    return this.#hidden.reduce((result, secret) => result.replaceAll(secret, MASK), text);
  }

  /** The secrets in JSON text, as it spells them. */
  foundIn(json: string): string[] {
    return this.#hidden.filter((_, index) => json.includes(this.#escaped[index]!));
  }

  /** JSON text with every string and key redacted. */
  json(json: string): string {
    return this.foundIn(json).length === 0 ? json : stringifyJson(this.#value(parseJson(json)));
  }

  #value(value: Json): Json {
    if (typeof value === "string") return this.text(value);
    if (Array.isArray(value)) return value.map((item) => this.#value(item));
    if (isJsonObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, member]) => [this.text(key), this.#value(member)]),
      );
    return value !== null && typeof value !== "boolean" && this.#hidden.includes(String(value))
      ? MASK
      : value;
  }

  /** Redacts a stream's text so far, holding back an end that the next chunk could complete into a secret. */
  split(text: string): { safe: string; held: string } {
    let cut = text.length;
    for (const secret of this.#hidden) {
      let start = text.indexOf(secret[0]!, Math.max(0, text.length - secret.length + 1));
      while (start >= 0 && !secret.startsWith(text.slice(start))) start = text.indexOf(secret[0]!, start + 1);
      if (start >= 0) cut = Math.min(cut, start);
    }
    // The held end may begin inside a secret that is already whole.
    for (let moved = cut < text.length; moved;) {
      moved = false;
      for (const secret of this.#hidden) {
        const start = text.indexOf(secret, Math.max(0, cut - secret.length + 1));
        if (start >= 0 && start < cut) [cut, moved] = [start, true];
      }
    }
    return { safe: this.text(text.slice(0, cut)), held: text.slice(cut) };
  }
}
