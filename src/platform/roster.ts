/**
 * A long-lived map of short-lived values. A plain `Map` leaves its old tables to the next full garbage collection, and
 * until then they keep alive every value that has passed through them. Here they keep only empty boxes.
 */
export class Roster<Key extends string | number, Value extends object> {
  readonly #boxes = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#boxes.size;
  }

  get(key: Key): Value | undefined {
    return this.#boxes.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.#boxes.set(key, { value });
  }

  delete(key: Key): void {
    const box = this.#boxes.get(key);
    if (box) box.value = undefined;
    this.#boxes.delete(key);
  }

  clear(): void {
    this.#boxes.clear();
  }

  keys(): Key[] {
    return [...this.#boxes.keys()];
  }

  values(): Value[] {
    return [...this.#boxes.values()].map((box) => box.value!);
  }
}
