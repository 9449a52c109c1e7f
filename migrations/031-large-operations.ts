import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- One row: the large rerun or cancel that is being applied, or the number of the last one.
    create table large_operation (
      serial integer primary key,
      key text,
      cause json,
      worked_at timestamptz not null default now()
    );
    insert into large_operation (serial) values (0);

    -- What it has still to do, one run a row.
    create table large_steps (
      position integer primary key,
      action text not null check (action in ('hold', 'rerun', 'cancel', 'cancel-waiting')),
      run_id bigint not null,
      pipeline text not null,
      partition text not null,
      slot_key text,
      detail json not null
    );
    create index large_steps_by_run on large_steps (run_id);
    create index large_steps_by_period on large_steps (slot_key, pipeline, partition) where action = 'rerun';
  `);
}
