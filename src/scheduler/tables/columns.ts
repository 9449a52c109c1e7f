import type { Rows } from "../../model/rows.ts";
import { camelCase, columnArray } from "../../platform/storage/rows.ts";

type FieldName<Column> = Column extends `${" " | "\n"}${infer Rest}`
  ? FieldName<Rest>
  : Column extends `${infer Name} ${string}`
    ? FieldName<Name>
    : Column extends `${infer Head}_${infer Tail}`
      ? FieldName<`${Head}${Capitalize<Tail>}`>
      : Column;

export type Fields<List, Found = never> = List extends `${infer First},${infer Rest}`
  ? Fields<Rest, Found | FieldName<First>>
  : Found | FieldName<List>;

type Mismatch<Listed, Row, Stored> = Exclude<keyof Row, Listed> | Exclude<Listed, keyof Row & keyof Stored>;

/** For `satisfies`: a list of SQL columns must name just the fields of `Row`, all in `Table`. The error names the others. */
export type ColumnsOf<List, Row, Table extends keyof Rows> = [
  Mismatch<Fields<List>, Row, Rows[Table]>,
] extends [never]
  ? string
  : { mismatched: Mismatch<Fields<List>, Row, Rows[Table]> };

interface Columns {
  names: string[];
  /** A query that gives the rows whose `values` are its first parameters. */
  select: string;
  values(rows: object[]): string[];
}

/** From `"run_id bigint, …"`. Rows travel as one array for each column, which Postgres reads faster than JSON. */
export function columns(list: string): Columns {
  const fields = list.split(",").map((column) => {
    const [name, type] = column.trim().split(" ") as [string, string];
    return { name, type, key: camelCase(name) };
  });
  return {
    names: fields.map(({ name }) => name),
    select: `select ${fields.map(({ name, type }, at) => `unnest($${at + 1}::${type}[]) as ${name}`).join(", ")}`,
    values: (rows) => fields.map(({ key, type }) => columnArray(rows, key, type === "json")),
  };
}

export function takeNew(names: string[]): string {
  return names.map((name) => `${name} = excluded.${name}`).join(", ");
}
