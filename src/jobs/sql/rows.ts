import type { Json, JsonObject } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { RowListener } from "./session.ts";

export const CHECKS = ["empty", "not-empty", "all-true"] as const;
export type Check = (typeof CHECKS)[number];

const ROWS_SHOWN = 5;

/** A decimal arrives as text, and MySQL has only 0 for false. */
function isTrue(value: Json): boolean {
  return Boolean(value) && !(typeof value === "string" && /^(-?0*\.?0*|f|false)$/i.test(value));
}

/** The rows of the last statement that has any. All are counted and checked; only what fits an output is kept. */
export class Rows implements RowListener {
  kept: JsonObject[] = [];
  count = 0;
  #bytes = 0;
  #untrue: JsonObject | undefined;

  get fit(): boolean {
    return this.kept.length === this.count;
  }

  onResult(): void {
    [this.kept, this.count, this.#bytes, this.#untrue] = [[], 0, 0, undefined];
  }

  onRow(row: JsonObject): void {
    this.count += 1;
    if (!this.#untrue && !Object.values(row).every(isTrue)) this.#untrue = row;
    if (this.#bytes >= LIMITS.outputBytes) return;
    this.#bytes += Buffer.byteLength(JSON.stringify(row)) + 1;
    if (this.#bytes < LIMITS.outputBytes) this.kept.push(row);
  }

  /** Why the rows fail the check, if they do. */
  failure(check: Check): string | undefined {
    if (check === "empty") {
      if (this.count === 0) return undefined;
      const sample = this.kept.slice(0, ROWS_SHOWN).map((row) => JSON.stringify(row));
      return [`Check failed: expected no rows, found ${this.count}`, ...sample].join("\n");
    }
    if (this.count === 0) return "Check failed: the query returned no rows";
    if (check === "not-empty" || !this.#untrue) return undefined;
    const columns = Object.entries(this.#untrue).filter(([, value]) => !isTrue(value));
    const found = columns.map(([name, value]) => `${name} is ${JSON.stringify(value)}`).join(", ");
    return `Check failed: ${found}\n${JSON.stringify(this.#untrue)}`;
  }
}
