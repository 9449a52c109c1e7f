import type { Database, Sql } from "../storage/database.ts";
import type { SecretBox } from "./box.ts";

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

const SEALED_COLUMNS = [
  { table: "secrets", key: "name", column: "sealed" },
  { table: "runs", key: "id", column: "sealed_params" },
];

/** Seals everything again under the current key, and counts it. Safe to repeat, and while Signalbox runs. */
export async function rotateSecrets(db: Database, box: SecretBox): Promise<number> {
  let count = 0;
  for (const { table, key, column } of SEALED_COLUMNS) {
    const rows = await db.query<{ key: unknown; sealed: string }>(
      `select ${key} as key, ${column} as sealed from ${table} where ${column} is not null`,
    );
    for (const row of rows) {
      const text = `update ${table} set ${column} = $3 where ${key} = $1 and ${column} = $2`;
      await db.query(text, [row.key, row.sealed, box.seal(box.open(row.sealed))]);
    }
    count += rows.length;
  }
  return count;
}
