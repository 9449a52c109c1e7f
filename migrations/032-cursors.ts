import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- The value that a pipeline keeps between runs. Tasks' outputs are pruned, and this must outlast any pause.
    create table cursors (
      pipeline text not null,
      partition text not null,
      value json not null,
      sealed_value text,
      -- When the task that gave it began.
      as_of timestamptz not null,
      primary key (pipeline, partition)
    );
  `);
}
