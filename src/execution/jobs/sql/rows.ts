import { type Json, type JsonObject, stringifyJson } from "../../../model/json.ts";
import { LIMITS } from "../../../model/limits.ts";
import type { RowListener } from "./session.ts";

export const CHECKS = ["empty", "not-empty", "all-true"] as const;
export type Check = (typeof CHECKS)[number];

const ROWS_SHOWN = 5;

/** A decimal, money, an interval, a row value and Postgres's bytes arrive as text, and MySQL has only 0 for false. */
function isTrue(value: Json): boolean {
  if (Buffer.isBuffer(value)) return isTrue(value.toString("latin1").replaceAll("\0", "0"));
  if (Array.isArray(value)) return value.length > 0 && value.every(isTrue);
  if (typeof value !== "string") return Boolean(value);
  const rowValue = /^\((.*)\)$/s.exec(value)?.[1];
  if (rowValue !== undefined) return rowValue.split(",").every(isTrue);
  return !/^((-|\\x)?[\p{Sc}0.,:\s]*|f|false|nan)$/iu.test(value.trim());
}

/** A repeated name gets a number, as in `id` and `id_2`, so that no column hides another. */
function distinct(columns: string[]): string[] {
  const taken = new Set(columns);
  return columns.map((column, index) => {
    if (columns.indexOf(column) === index) return column;
    let number = 2;
    while (taken.has(`${column}_${number}`)) number += 1;
    taken.add(`${column}_${number}`);
    return `${column}_${number}`;
  });
}

/** Checks the rows of every query, and keeps those of the last one as far as they fit an output. */
export class RowCollector implements RowListener {
  kept: JsonObject[] = [];
  count = 0;
  /** How many statements gave rows, or could have. */
  queries = 0;
  readonly #check: Check | undefined;
  #columns: string[] = [];
  #bytes = 0;
  #untrue: JsonObject | undefined;
  #failed: { query: number; why: string } | undefined;

  constructor(check?: Check) {
    this.#check = check;
  }

  get fit(): boolean {
    return this.kept.length === this.count;
  }

  onResult(columns: string[]): void {
    this.#judge();
    this.queries += 1;
    this.#columns = distinct(columns);
    [this.kept, this.count, this.#bytes, this.#untrue] = [[], 0, 0, undefined];
  }

  onRow(values: Json[]): void {
    const row = Object.fromEntries(this.#columns.map((column, index) => [column, values[index]!]));
    this.count += 1;
    if (this.#check === "all-true" && !this.#untrue && !values.every(isTrue)) this.#untrue = row;
    if (this.#bytes >= LIMITS.outputBytes) return;
    this.#bytes += Buffer.byteLength(stringifyJson(row)) + 1;
    if (this.#bytes < LIMITS.outputBytes) this.kept.push(row);
  }

  /** Why the check fails, if it does. */
  failure(): string | undefined {
    if (this.#check && this.queries === 0)
      return "Check failed: no statement is a query, so there is nothing to check";
    this.#judge();
    if (!this.#failed) return undefined;
    const where = this.queries > 1 ? ` in query ${this.#failed.query} of ${this.queries}` : "";
    return `Check failed${where}: ${this.#failed.why}`;
  }

  #judge(): void {
    const why = this.#check && this.queries > 0 && this.#fault();
    if (why) this.#failed ??= { query: this.queries, why };
  }

  #fault(): string | undefined {
    if (this.#check === "empty") {
      if (this.count === 0) return undefined;
      const sample = this.kept.slice(0, ROWS_SHOWN).map((row) => stringifyJson(row));
      return [`expected no rows, found ${this.count}`, ...sample].join("\n");
    }
    if (this.count === 0) return "the query returned no rows";
    if (!this.#untrue) return undefined;
    const columns = Object.entries(this.#untrue).filter(([, value]) => !isTrue(value));
    const found = columns.map(([name, value]) => `${name} is ${stringifyJson(value)}`).join(", ");
    return `${found}\n${stringifyJson(this.#untrue)}`;
  }
}
