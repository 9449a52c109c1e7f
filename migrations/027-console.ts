import type { Knex } from "knex";

/** A sign-in link becomes a session when it is used. Only the hash of either secret is kept. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`create table console_passes (
    hash text primary key,
    kind text not null constraint pass_has_a_known_kind check (kind in ('link', 'session')),
    actor text not null,
    expires_at timestamptz not null
  )`);
}
