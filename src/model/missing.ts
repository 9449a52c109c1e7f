import { PermanentError } from "./errors.ts";

const reasons = new WeakMap<object, [key: string, reason: string][]>();

/** Reading this key then fails with the reason, where `undefined` would pass for a value. It is left out of copies. */
export function markMissing(object: object, key: string, reason: string): void {
  reasons.set(object, [...missingIn(object), [key, reason]]);
  Object.defineProperty(object, key, {
    get() {
      throw new PermanentError(reason);
    },
  });
}

export function missingIn(object: object): [key: string, reason: string][] {
  return reasons.get(object) ?? [];
}
