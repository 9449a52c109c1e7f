import type { Database, Sql } from "../storage/database.ts";
import type { SecretBox } from "./box.ts";

/** Every column that is encrypted, with the key of its row. */
const SEALED_COLUMNS = [
  { table: "secrets", key: ["name"], column: "sealed" },
  { table: "runs", key: ["id"], column: "sealed_params" },
  { table: "tasks", key: ["run_id", "name"], column: "sealed_output" },
  { table: "tasks", key: ["run_id", "name"], column: "sealed_checkpoint" },
  { table: "task_backups", key: ["run_id", "name"], column: "sealed_output" },
  { table: "task_backups", key: ["run_id", "name"], column: "sealed_checkpoint" },
  { table: "tasks", key: ["run_id", "name"], column: "sealed_handle" },
  { table: "partitions", key: ["set", "key"], column: "sealed_values" },
  { table: "events", key: ["seq"], column: "sealed_payload" },
  { table: "callbacks", key: ["key"], column: "sealed_body" },
];
const ROWS_AT_ONCE = 200;

interface SealedRow {
  key: string[];
  sealed: string;
}

/** A page at a time, since an output may take a megabyte. */
async function* sealedRows(
  sql: Sql,
  { table, key, column }: (typeof SEALED_COLUMNS)[number],
): AsyncGenerator<SealedRow> {
  for (let after: string[] = []; ;) {
    const beyond =
      after.length > 0 ? `and (${key.join()}) > (${key.map((_, index) => `$${index + 1}`).join()})` : "";
    const rows = await sql.search<SealedRow>(
      `select array[${key.map((name) => `${name}::text`).join()}] as key, ${column} as sealed from ${table}
       where ${column} is not null ${beyond} order by ${key.map((name) => `${table}.${name}`).join()} limit ${ROWS_AT_ONCE}`,
      after,
    );
    yield* rows;
    if (rows.length < ROWS_AT_ONCE) return;
    after = rows.at(-1)!.key;
  }
}

export async function* everythingSealed(sql: Sql): AsyncGenerator<string> {
  for (const place of SEALED_COLUMNS) for await (const row of sealedRows(sql, place)) yield row.sealed;
}

/** Seals everything again under the current key, and counts it. Safe to repeat, and while Signalbox runs. */
export async function rotateSecrets(db: Database, box: SecretBox): Promise<number> {
  let count = 0;
  for (const place of SEALED_COLUMNS) {
    const { table, key, column } = place;
    const isRow = key.map((name, index) => `${name} = $${index + 3}`).join(" and ");
    for await (const row of sealedRows(db, place)) {
      const text = `update ${table} set ${column} = $2 where ${column} = $1 and ${isRow}`;
      await db.query(text, [row.sealed, box.seal(box.open(row.sealed)), ...row.key]);
      count++;
    }
  }
  return count;
}
