import { findInJson, type Json, parseJson } from "../../model/json.ts";

/** Undefined if it is not JSON. */
export function exactJson<Value = Json>(text: string): Value | undefined {
  try {
    return parseJson<Value>(text);
  } catch {
    return undefined;
  }
}

const STRING_OR_NON_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity/g;

/** Python's json.dump writes NaN and Infinity bare. If that is all that ails the text, this says where. */
export function nonFiniteIn(text: string): string | undefined {
  const marked = text.replace(STRING_OR_NON_FINITE, (token) =>
    token[0] === '"' ? token : `"\\u0000${token}"`,
  );
  const isMark = (item: unknown): boolean => ["\0NaN", "\0Infinity", "\0-Infinity"].includes(item as string);
  const found = findInJson(exactJson(marked), isMark);
  return found && `${found.path || "it"} is ${(found.item as string).slice(1)}`;
}
