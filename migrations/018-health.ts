import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- The row that health checks write to, and the one process that watches for stalls.
    create table health (
      only_row boolean primary key default true check (only_row),
      checked_at timestamptz not null default '-infinity',
      watcher text,
      watched_at timestamptz not null default '-infinity'
    );
    insert into health default values;

    -- The stalls that admins have been told of. The mark changes when the work moves.
    create table stalls (
      subject text primary key,
      mark text not null,
      since timestamptz not null
    );
  `);
}
