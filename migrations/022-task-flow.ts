import type { Knex } from "knex";

const TASK_COLUMNS = `add column item json, add column sealed_item text,
  add column passed boolean not null default false, add column warned boolean not null default false`;

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    alter table tasks ${TASK_COLUMNS};
    alter table task_backups ${TASK_COLUMNS};
    alter table runs add column timeout_at timestamptz;
    create index runs_by_timeout on runs (timeout_at) where timeout_at is not null;

    -- Items wait in the order of their list: load[2] before load[10].
    drop index tasks_parked;
    create index tasks_parked on tasks
      (parked_on, priority, ready_at, run_id, (case when name like '%]' then length(name) else 0 end), name)
      where parked_on is not null;

    -- "upstream" held the worst outcome among a task's needs. Short of a failure, it now holds the best.
    update tasks set upstream = case when exists (
        select from json_array_elements_text(task -> 'needs') need
        join tasks needed on needed.run_id = runs.id and needed.name = need where needed.state = 'succeeded')
      then 'succeeded' else 'skipped' end
    from runs join definitions using (version), json_array_elements(definition -> 'tasks') task
    where runs.state = 'running' and tasks.run_id = runs.id and tasks.name = task ->> 'name'
      and tasks.state = 'pending' and tasks.upstream <> 'failed';
  `);
}
