// Tables: secrets.
import type { Sql } from "../storage/database.ts";
import type { SecretBox } from "../secrets/box.ts";

export async function readSecret(sql: Sql, box: SecretBox, name: string): Promise<string | undefined> {
  const [row] = await sql.query<{ sealed: string }>("select sealed from secrets where name = $1", [name]);
  return row && box.open(row.sealed);
}

export async function writeSecret(sql: Sql, box: SecretBox, name: string, value: string): Promise<void> {
  await sql.query(
    "insert into secrets (name, sealed) values ($1, $2) on conflict (name) do update set sealed = excluded.sealed",
    [name, box.seal(value)],
  );
}

/** Every column that is encrypted, with the key of its row. */
const SEALED_COLUMNS = [
  { table: "secrets", key: ["name"], column: "sealed" },
  { table: "runs", key: ["id"], column: "sealed_params" },
  { table: "tasks", key: ["run_id", "name"], column: "sealed_output" },
  { table: "tasks", key: ["run_id", "name"], column: "sealed_checkpoint" },
  { table: "task_backups", key: ["run_id", "name"], column: "sealed_output" },
  { table: "task_backups", key: ["run_id", "name"], column: "sealed_checkpoint" },
  { table: "tasks", key: ["run_id", "name"], column: "sealed_handle" },
  { table: "tasks", key: ["run_id", "name"], column: "sealed_item" },
  { table: "task_backups", key: ["run_id", "name"], column: "sealed_item" },
  { table: "partitions", key: ["set", "key"], column: "sealed_values" },
  { table: "events", key: ["seq"], column: "sealed_payload" },
  { table: "callbacks", key: ["key"], column: "sealed_body" },
  { table: "cursors", key: ["pipeline", "partition"], column: "sealed_value" },
];
const ROWS_AT_ONCE = 200;

/** SQL for the values of a key's columns, taken from a JSON object. */
const keyIn = (key: string[], json: string): string =>
  key.map((name) => `(${json}::json ->> '${name}')::${/id|seq/.test(name) ? "bigint" : "text"}`).join();

// In both statements $1 is a position in SEALED_COLUMNS, and Postgres plans only that column's part.
export const READ_SEALED = SEALED_COLUMNS.map(
  ({ table, key, column }, index) =>
    `(select json_build_object(${key.map((name) => `'${name}', ${name}`).join()}) as row_key, ${column} as sealed from ${table}
      where $1 = ${index} and ${column} is not null and ($2::json is null or (${key.join()}) > (${keyIn(key, "$2")}))
      order by ${key.join()} limit ${ROWS_AT_ONCE})`,
).join(" union all ");
export const RESEAL = `with ${SEALED_COLUMNS.map(
  ({ table, key, column }, index) =>
    `column_${index} as (update ${table} set ${column} = $4
      where $1 = ${index} and (${key.join()}) = (${keyIn(key, "$2")}) and ${column} = $3)`,
).join()} select`;

type SealedRow = { rowKey: object; sealed: string };

/** A page at a time, since an output may take a megabyte. */
export async function* everythingSealed(sql: Sql): AsyncGenerator<SealedRow & { column: number }> {
  for (const column of SEALED_COLUMNS.keys()) {
    let rows: SealedRow[] = [];
    do {
      rows = await sql.search<SealedRow>(READ_SEALED, [column, rows.at(-1)?.rowKey]);
      for (const row of rows) yield { ...row, column };
    } while (rows.length === ROWS_AT_ONCE);
  }
}

export interface Rotation {
  resealed: number;
  /** How many open with neither key. They are left as they are. */
  unopened: number;
  /** The first of those, each as its table, column and key. */
  unopenedRows: string[];
}

const MOST_NAMED = 100;

/** Seals everything again under the current key. Safe to repeat, and while Signalbox runs. */
export async function rotateSecrets(sql: Sql, box: SecretBox): Promise<Rotation> {
  const rotation: Rotation = { resealed: 0, unopened: 0, unopenedRows: [] };
  for await (const { column, rowKey, sealed } of everythingSealed(sql)) {
    if (box.keyOf(sealed)) {
      await sql.search(RESEAL, [column, rowKey, sealed, box.seal(box.open(sealed))]);
      rotation.resealed++;
    } else if (++rotation.unopened <= MOST_NAMED) {
      const { table, column: name } = SEALED_COLUMNS[column]!;
      rotation.unopenedRows.push(`${table}.${name} ${JSON.stringify(rowKey)}`);
    }
  }
  return rotation;
}

export function storedSecretNames(sql: Sql, among: string[]): Promise<{ name: string }[]> {
  return sql.query("select name from secrets where name = any($1)", [among]);
}
