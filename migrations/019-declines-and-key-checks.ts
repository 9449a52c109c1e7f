import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    alter table workers add column former_queues text[] not null default '{}';
    create table declines (
      run_id bigint not null,
      name text not null,
      turn integer not null,
      worker text not null,
      lack text not null,
      since timestamptz not null,
      primary key (run_id, name, turn, worker)
    );
    create table key_checks (sealed text primary key);
  `);
}
