import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- Above zero, Slack shows the words of the row's state, and has been asked this often for their pictures.
    alter table outbox add column picture_checks integer not null default 0;
    -- Real time.
    alter table outbox add column picture_checked_at timestamptz;
  `);
}
