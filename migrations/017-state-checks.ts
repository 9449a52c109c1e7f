import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    alter table runs add constraint run_has_a_known_state check (state in
      ('scheduled', 'waiting', 'blocked', 'queued', 'running', 'succeeded', 'failed', 'cancelled', 'skipped'));
    alter table tasks add constraint task_has_a_known_state check (state in
      ('pending', 'queued', 'running', 'retrying', 'succeeded', 'failed', 'upstream_failed', 'cancelled', 'skipped'));
    alter table generations add constraint generation_has_a_known_state check (state in
      ('scheduled', 'waiting', 'blocked', 'queued', 'running', 'succeeded', 'failed', 'cancelled', 'skipped'));
    alter table events add constraint event_has_a_known_status check (status in ('succeeded', 'failed'));
  `);
}
