// Tables: console_passes.
import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";

type Pass = Rows["console_passes"];

/** Also drops those that have expired, so that the table needs no duty. */
export async function insertPass(sql: Sql, pass: Pass, now: Date): Promise<void> {
  await sql.query(
    `with expired as (delete from console_passes where expires_at <= $5)
     insert into console_passes (hash, kind, actor, expires_at) values ($1, $2, $3, $4)`,
    [pass.hash, pass.kind, pass.actor, pass.expiresAt, now],
  );
}

/** Of two callers with the same pass, only one gets it. */
export function takePass(sql: Sql, kind: Pass["kind"], hashes: string[], now: Date): Promise<Pass[]> {
  return sql.query(
    "delete from console_passes where hash = any($2) and kind = $1 and expires_at > $3 returning *",
    [kind, hashes, now],
  );
}

export function findPass(sql: Sql, kind: Pass["kind"], hashes: string[], now: Date): Promise<Pass[]> {
  return sql.query("select * from console_passes where hash = any($2) and kind = $1 and expires_at > $3", [
    kind,
    hashes,
    now,
  ]);
}
