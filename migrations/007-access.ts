import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- A revoked token keeps its row and its name, so that the audit trail stays unambiguous.
    create table api_tokens (
      name text primary key,
      hash text not null unique,
      scopes text[] not null,
      created_by text not null,
      created_at timestamptz not null,
      expires_at timestamptz,
      used_at timestamptz,
      revoked_at timestamptz
    );
    create index audit_by_actor on audit (actor, id);
  `);
}
