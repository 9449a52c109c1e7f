import pg from "pg";
import { parseJson, stringifyJson } from "../../model/json.ts";

const { INT8, NUMERIC, DATE, TIMESTAMPTZ, JSON: JSON_TEXT, JSONB } = pg.types.builtins;
const INT8_ARRAY = 1016;

const parsers: Record<number, (text: string) => unknown> = {
  [INT8]: Number,
  [NUMERIC]: Number,
  [JSON_TEXT]: parseJson,
  [JSONB]: parseJson,
  [INT8_ARRAY]: (text) => JSON.parse(`[${text.slice(1, -1).toLowerCase()}]`),
  // pg would make a date local midnight, which is another day in other zones.
  [DATE]: (text) => text,
  // Four times as quick as pg's own parser, which only infinity and the offsets of past centuries need.
  [TIMESTAMPTZ]: (text) =>
    text.startsWith("2") ? new Date(text) : pg.types.getTypeParser(TIMESTAMPTZ)(text),
};

export const columnTypes: pg.CustomTypesConfig = {
  getTypeParser: (oid: number) => parsers[oid] ?? pg.types.getTypeParser(oid),
};

export function camelCase(column: string): string {
  return column.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
}

/** A blank row for each list of columns. V8 keeps a copy of one fast, but not a wide row built key by key. */
const shapes = new Map<string, { names: string[]; blank: object }>();

export function camelRows<Row>(result: pg.QueryArrayResult | pg.QueryArrayResult[]): Row[] {
  // A text of several statements gives a result for each; the last one counts.
  const { rows, fields } = Array.isArray(result) ? result.at(-1)! : result;
  if (rows.length === 0) return [];
  const key = fields.map((field) => field.name).join();
  if (!shapes.has(key)) {
    const names = fields.map((field) => camelCase(field.name));
    shapes.set(key, { names, blank: Object.fromEntries(names.map((name) => [name, null])) });
  }
  const { names, blank } = shapes.get(key)!;
  return rows.map((values) => {
    const row: Record<string, unknown> = { ...blank };
    for (let index = 0; index < names.length; index++) {
      if (values[index] !== null) row[names[index]!] = values[index];
    }
    return row as Row;
  });
}

function element(value: unknown, asJson: boolean): string {
  if (value === null || value === undefined) return "NULL";
  if (value instanceof Date && !asJson) return value.toISOString();
  const text =
    asJson || typeof value === "object" ? stringifyJson(value) : (value as string | number | boolean);
  return typeof text === "string" ? `"${text.replace(/["\\]/g, "\\$&")}"` : String(text);
}

/** One field of these rows as a Postgres array. Neighbours mostly have the same value, which is then spelt once. */
export function columnArray(rows: object[], key: string, asJson: boolean): string {
  let last: unknown;
  let spelt = "NULL";
  const elements = rows.map((row) => {
    const value: unknown = row[key as keyof typeof row];
    if (value !== last) [last, spelt] = [value, element(value, asJson)];
    return spelt;
  });
  return `{${elements.join()}}`;
}

/** The driver would quote and escape each one. */
export const numberArray = (numbers: number[]): string => `{${numbers.join()}}`;

export const ROWS_PRUNED_AT_ONCE = 1000;
/** Ends the search for rows to prune, so that a delete is short and never waits for a row that is in use. */
export const ONE_STEP = `limit ${ROWS_PRUNED_AT_ONCE} for update skip locked`;
