import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- "taken_along" has the runs that were already waiting to start, as the rerun found them.
    alter table reruns add column taken_along jsonb not null default '[]',
      add column stale_run_ids jsonb not null default '[]';
  `);
}
