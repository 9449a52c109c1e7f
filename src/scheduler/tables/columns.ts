import type { Rows } from "../../model/rows.ts";
import { camelCase } from "../../platform/storage/rows.ts";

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

/** From `"run_id bigint, …"`: the column names, and the shape of the matching objects for `json_to_recordset`. */
export function columns(list: string): { names: string[]; shape: string } {
  const fields = list.split(",").map((column) => column.trim().split(" ") as [string, string]);
  return {
    names: fields.map(([name]) => name),
    shape: fields.map(([name, type]) => `"${camelCase(name)}" ${type}`).join(", "),
  };
}

export function takeNew(names: string[]): string {
  return names.map((name) => `${name} = excluded.${name}`).join(", ");
}
