const MASK = "[redacted]";
// Masking anything shorter would mangle ordinary text and hide next to nothing.
const SHORTEST_SECRET = 4;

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
    JSON.stringify(secret).slice(1, -1),
    bytes.toString("base64").replace(/=+$/, ""),
  ];
}

/** Masks known secrets in text. Redact before cutting: half a secret cannot be found. */
export class Redactor {
  /** Longest first, so that one secret inside another leaves nothing showing. */
  #hidden: string[];

  constructor(base?: Redactor) {
    this.#hidden = base ? base.#hidden : [];
  }

  hide(secret: string): void {
    if (secret.length < SHORTEST_SECRET) return;
    this.#hidden = [...new Set([...this.#hidden, ...spellings(secret)])].sort((a, b) => b.length - a.length);
  }

  text(text: string): string {
    return this.#hidden.reduce((result, secret) => result.replaceAll(secret, MASK), text);
  }

  /** JSON text with every string and key redacted; undefined for what JSON cannot hold. */
  json(value: unknown): string | undefined {
    const text = JSON.stringify(value) as string | undefined;
    const shows = (secret: string): boolean => text?.includes(JSON.stringify(secret).slice(1, -1)) ?? false;
    if (!this.#hidden.some(shows)) return text;
    return JSON.stringify(JSON.parse(text!), (_, item: unknown) => {
      if (typeof item === "string") return this.text(item);
      if (typeof item === "number") return this.#hidden.includes(String(item)) ? MASK : item;
      if (item === null || typeof item !== "object" || Array.isArray(item)) return item;
      return Object.fromEntries(Object.entries(item).map(([key, inner]) => [this.text(key), inner]));
    });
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
