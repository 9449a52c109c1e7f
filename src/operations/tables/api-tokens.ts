// Tables: api_tokens.
import type { TokenScope } from "../../model/permissions.ts";
import type { Rows } from "../../model/rows.ts";
import type { Sql } from "../../platform/storage/database.ts";

/** `usedAt` is kept to the minute. */
export type ApiToken = Omit<Rows["api_tokens"], "hash" | "scopes"> & { scopes: TokenScope[] };
type NewToken = Omit<ApiToken, "usedAt" | "revokedAt">;

const COLUMNS = "name, scopes, project, created_by, created_at, expires_at, used_at, revoked_at";

/** Undefined if the name has been used before. */
export async function insertToken(sql: Sql, hash: string, token: NewToken): Promise<ApiToken | undefined> {
  const [created] = await sql.query<ApiToken>(
    `insert into api_tokens (name, hash, scopes, created_by, created_at, expires_at, project)
     values ($1, $2, $3, $4, $5, $6, $7)
     on conflict (name) do nothing returning ${COLUMNS}`,
    [token.name, hash, token.scopes, token.createdBy, token.createdAt, token.expiresAt, token.project],
  );
  return created;
}

export function allTokens(sql: Sql): Promise<ApiToken[]> {
  return sql.query(`select ${COLUMNS} from api_tokens order by name`);
}

export async function validToken(sql: Sql, hash: string, now: Date): Promise<ApiToken | undefined> {
  const [found] = await sql.query<ApiToken>(
    `select ${COLUMNS} from api_tokens where hash = $1 and revoked_at is null and (expires_at is null or expires_at > $2)`,
    [hash, now],
  );
  return found;
}

export async function markUsed(sql: Sql, name: string, at: Date): Promise<void> {
  await sql.query("update api_tokens set used_at = $2 where name = $1", [name, at]);
}

/** Undefined if it was revoked already. */
export async function markRevoked(sql: Sql, name: string, at: Date): Promise<ApiToken | undefined> {
  const [revoked] = await sql.query<ApiToken>(
    `update api_tokens set revoked_at = $2 where name = $1 and revoked_at is null returning ${COLUMNS}`,
    [name, at],
  );
  return revoked;
}
