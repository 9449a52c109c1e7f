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
