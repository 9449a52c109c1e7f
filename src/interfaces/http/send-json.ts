import type { Response } from "express";
import { stringifyJson } from "../../model/json.ts";
import { eachInSlices, pagesOf } from "../../platform/slices.ts";

const LONG_LIST = 1000;

const isLong = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > LONG_LIST;

function* piecesOf(reply: object): Iterable<string> {
  let before = "{";
  for (const [name, value] of Object.entries(reply)) {
    if (value === undefined) continue;
    yield `${before}${JSON.stringify(name)}:`;
    before = ",";
    if (!isLong(value)) {
      yield stringifyJson(value);
      continue;
    }
    let opening = "[";
    for (const page of pagesOf(value)) {
      yield opening + stringifyJson(page).slice(1, -1);
      opening = ",";
    }
    yield "]";
  }
  yield "}";
}

/** A reply with a long list, such as a backfill's runs, is written in slices, so that the process keeps serving. */
export async function sendJson(response: Response, reply: object): Promise<void> {
  response.type("json");
  if (Array.isArray(reply) || !Object.values(reply).some(isLong))
    return void response.end(stringifyJson(reply));
  await eachInSlices(piecesOf(reply), (piece) => response.write(piece));
  response.end();
}
