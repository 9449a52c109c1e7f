import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { Refusal } from "../../model/errors.ts";

const KEY_BYTES = 32;
const IV_BYTES = 12;
const TAG_BYTES = 16;
const HOW_TO_MAKE = "Make one with: openssl rand -base64 32";

function keyFrom(name: string, text: string | undefined): Buffer[] {
  if (!text) return [];
  const key = Buffer.from(text, "base64");
  if (key.length !== KEY_BYTES) {
    throw new Refusal(
      "invalid",
      `${name} must be ${KEY_BYTES} bytes in base64, but is ${key.length}. ${HOW_TO_MAKE}`,
    );
  }
  return [key];
}

/** Undefined if it was sealed under another key, or is damaged. */
function decrypt(key: Buffer, sealed: string): string | undefined {
  const bytes = Buffer.from(sealed, "base64");
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, IV_BYTES), {
      authTagLength: TAG_BYTES,
    });
    decipher.setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
    return Buffer.concat([
      decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)),
      decipher.final(),
    ]).toString();
  } catch {
    return undefined;
  }
}

/** AES-256-GCM under SIGNALBOX_SECRET_KEY. It also opens what the previous key sealed, so that keys can be rotated. */
export class SecretBox {
  readonly #current: Buffer | undefined;
  readonly #keys: Buffer[];

  constructor(env: Readonly<Record<string, string | undefined>>) {
    const current = keyFrom("SIGNALBOX_SECRET_KEY", env.SIGNALBOX_SECRET_KEY);
    this.#current = current[0];
    this.#keys = [...current, ...keyFrom("SIGNALBOX_PREVIOUS_SECRET_KEY", env.SIGNALBOX_PREVIOUS_SECRET_KEY)];
  }

  get hasKey(): boolean {
    return this.#current !== undefined;
  }

  /** Which key opens it, if any does. */
  keyOf(sealed: string): "current" | "previous" | undefined {
    const key = this.#keys.find((each) => decrypt(each, sealed) !== undefined);
    return key && (key === this.#current ? "current" : "previous");
  }

  seal(text: string): string {
    if (!this.#current) {
      throw new Refusal(
        "invalid",
        `Secrets cannot be stored until SIGNALBOX_SECRET_KEY is set. ${HOW_TO_MAKE}`,
      );
    }
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#current, iv);
    const body = Buffer.concat([cipher.update(text, "utf8"), cipher.final()]);
    return Buffer.concat([iv, cipher.getAuthTag(), body]).toString("base64");
  }

  open(sealed: string): string {
    for (const key of this.#keys) {
      const text = decrypt(key, sealed);
      if (text !== undefined) return text;
    }
    throw new Refusal(
      "invalid",
      "A stored secret does not open with SIGNALBOX_SECRET_KEY. If the key was changed, set the old one as SIGNALBOX_PREVIOUS_SECRET_KEY.",
    );
  }
}
