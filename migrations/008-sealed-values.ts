import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- Where a value holds a secret, its own column has it masked and the sealed one has it whole.
    alter table tasks add column sealed_output text, add column sealed_checkpoint text,
      add column sealed_handle text;
    alter table events add column sealed_payload text;

    -- jsonb reorders keys, respells numbers and cannot hold a NUL.
    alter table runs alter column params drop default,
      alter column params type json,
      alter column params set default '{}';
  `);
}
