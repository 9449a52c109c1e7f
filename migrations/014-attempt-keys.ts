import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- Attempts that are in flight have none, and so keep the key that their job was started with.
    alter table tasks add column key_suffix text not null default '';

    -- Quarters and a parent's days off change what the same definitions mean, so the next start registers them afresh.
    delete from releases;
  `);
}
