import { compareNumber, isInteger, isNumber, LosslessNumber, parse, stringify } from "lossless-json";

// People's values are read and written here, never with JSON.parse and JSON.stringify, which round long numbers.

export type Json = null | boolean | number | ExactNumber | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** Counts calls of `toJSON`, which is how `stringifyJson` learns, at no cost, that a value needs the slow way. */
let timesQuoted = 0;

/** A number that a JavaScript number would round, such as a 64-bit id. `String(number)` gives its digits. */
export class ExactNumber extends LosslessNumber {
  /** JSON.stringify cannot write it as a number, so it writes the digits as text. */
  toJSON(): string {
    timesQuoted++;
    return this.value;
  }

  /** How the Postgres driver binds it. */
  toPostgres(): string {
    return this.value;
  }
}

export function isJsonObject(value: unknown): value is JsonObject {
  return (
    typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber)
  );
}

/** From a number as JSON writes it. */
export function numberFrom(digits: string): number | ExactNumber {
  const near = Number(digits);
  const fits = isInteger(digits)
    ? Number.isSafeInteger(near)
    : Number.isFinite(near) && compareNumber(digits, String(near)) === 0;
  return fits ? near : new ExactNumber(digits);
}

/** Fifteen digits always fit. It also finds some inside strings, which only costs time. */
const LONG_NUMBER = /(?<![^\s:,[])-?\d(?:[\d.]{15,}(?:[eE][+-]?\d+)?|[\d.]{0,14}[eE][+-]?\d{3,})/g;

function wouldRound(text: string): boolean {
  const long = text.match(LONG_NUMBER);
  return long?.some((digits) => isNumber(digits) && numberFrom(digits) instanceof ExactNumber) ?? false;
}

/** As JSON.parse, with the same errors, but it keeps every digit. */
export function parseJson<Value = Json>(text: string): Value {
  const value = JSON.parse(text) as Value;
  if (!wouldRound(text)) return value;
  return parse(text, null, { parseNumber: numberFrom, onDuplicateKey: ({ newValue }) => newValue }) as Value;
}

/** Undefined if it is not JSON. */
export function tryParseJson<Value = Json>(text: string): Value | undefined {
  try {
    return parseJson<Value>(text);
  } catch {
    return undefined;
  }
}

/** As JSON.stringify, but an `ExactNumber` or a bigint is written as a number. */
export function stringifyJson(value: unknown, indent?: number): string {
  const before = timesQuoted;
  try {
    const text = JSON.stringify(value, null, indent);
    if (timesQuoted === before) return text;
  } catch (error) {
    if (!(error instanceof TypeError && error.message.includes("BigInt"))) throw error;
  }
  return stringify(value, undefined, indent)!;
}

/** A deep copy, as it would arrive after a trip through JSON. */
export function copyJson<Value = Json>(value: unknown): Value {
  return parseJson(stringifyJson(value) ?? "null");
}

/** The first value that passes the test, and its path, such as `rows[1].mean`. */
export function findInJson(
  value: unknown,
  test: (item: unknown) => boolean,
): { path: string; item: unknown } | undefined {
  if (test(value)) return { path: "", item: value };
  if (typeof value !== "object" || value === null || "toJSON" in value) return undefined;
  for (const [key, member] of Object.entries(value)) {
    const found = findInJson(member, test);
    if (!found) continue;
    const rest = /^\[|^$/.test(found.path) ? found.path : `.${found.path}`;
    return { ...found, path: (Array.isArray(value) ? `[${key}]` : key) + rest };
  }
  return undefined;
}
