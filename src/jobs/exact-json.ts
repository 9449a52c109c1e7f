import type { Json } from "../model/json.ts";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

function keepDigits(token: string): string {
  return /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
}

/** Undefined if it is not JSON. An integer past 2^53 becomes text: rounded, an id would name something else. */
export function exactJson<Value = Json>(text: string): Value | undefined {
  try {
    const value = JSON.parse(text) as Value;
    return /\d{16}/.test(text) ? (JSON.parse(text.replace(STRING_OR_NUMBER, keepDigits)) as Value) : value;
  } catch {
    return undefined;
  }
}
