import { stripVTControlCharacters } from "node:util";
import { stringifyJson } from "../../model/json.ts";

/** Logs, errors and reasons are other people's text, and must not be able to drive the terminal. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/(?![\n\t])\p{Cc}/gu, "");
}

export function print(json: boolean, data: unknown, text: string): void {
  console.log(json ? stringifyJson(data, 2) : plain(text));
}
