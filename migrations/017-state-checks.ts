import type { Knex } from "knex";

const RUN_ENDINGS = "succeeded,failed,cancelled,skipped";
const RUN_STATES = `scheduled,waiting,blocked,queued,running,${RUN_ENDINGS}`;
const TASK_STATES = "pending,queued,running,retrying,succeeded,failed,upstream_failed,cancelled,skipped";

// Postgres reads a table's checks anew for every statement. One array constant is cheaper to read than an `in` list.
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    alter table runs add constraint run_has_a_known_state check (state = any ('{${RUN_STATES}}')),
      drop constraint run_finishes_with_its_state,
      add constraint run_finishes_with_its_state check ((finished_at is not null) = (state = any ('{${RUN_ENDINGS}}')));
    alter table tasks add constraint task_has_a_known_state check (state = any ('{${TASK_STATES}}'));
    alter table generations add constraint generation_has_a_known_state check (state = any ('{${RUN_STATES}}'));
    alter table events add constraint event_has_a_known_status check (status in ('succeeded', 'failed'));
  `);
}
