import pg from "pg";

const { INT8, NUMERIC, DATE } = pg.types.builtins;
const INT8_ARRAY = 1016;

const parsers: Record<number, (text: string) => unknown> = {
  [INT8]: Number,
  [NUMERIC]: Number,
  [INT8_ARRAY]: (text) => JSON.parse(`[${text.slice(1, -1).toLowerCase()}]`),
  // pg would make a date local midnight, which is another day in other zones.
  [DATE]: (text) => text,
};

export const columnTypes: pg.CustomTypesConfig = {
  getTypeParser: (oid: number) => parsers[oid] ?? pg.types.getTypeParser(oid),
};

const camelNames = new Map<string, string>();

export function camelCase(column: string): string {
  let name = camelNames.get(column);
  if (name === undefined) {
    camelNames.set(column, (name = column.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase())));
  }
  return name;
}

export function camelRows<Row>(result: pg.QueryArrayResult | pg.QueryArrayResult[]): Row[] {
  // A text of several statements gives a result for each; the last one counts.
  const { rows, fields } = Array.isArray(result) ? result.at(-1)! : result;
  if (rows.length === 0) return [];
  const names = fields.map((field) => camelCase(field.name));
  return rows.map((values) => {
    const row: Record<string, unknown> = {};
    for (let index = 0; index < names.length; index++) row[names[index]!] = values[index];
    return row as Row;
  });
}
