import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- A partition's pause used to hold that key in every set, so one that is still open is copied to each of them.
    alter table pauses add column set text;
    update pauses set set = coalesce(
      (select set from partitions where key = target order by set <> 'market', set limit 1), 'market')
    where kind = 'partition';
    insert into pauses (kind, target, starts_at, ends_at, paused_by, reason, set)
    select kind, target, starts_at, ends_at, paused_by, reason, partitions.set
    from pauses join partitions on key = target and partitions.set <> pauses.set
    where kind = 'partition' and (ends_at is null or ends_at > now());

    alter table runs add column held boolean not null default false,
      -- It is stale only because a parent is to run again, so calling that off makes it fresh.
      add column stale_pending boolean not null default false;

    -- "subject" is what was asked for, to tell a repeat from another request under the same key. Older rows lack it.
    alter table reruns add column subject text,
      add column excluded text[] not null default '{}',
      add column held_run_ids jsonb not null default '[]';

    alter table progress_runs add column called_off boolean not null default false;
    -- A group's message is left alone once all its runs have ended.
    alter table progress_messages add column ended boolean not null default false;
    update progress_messages set ended = true where changed = rendered and key in (
      select key from progress_runs followed join runs on runs.id = run_id group by key
      having count(*) > 1 and bool_and(finished_at is not null or runs.generation > followed.generation));

    -- A finished run as it was before its latest rerun. "reads" has the generation that it read of each parent.
    create table run_backups as
    select id as run_id, created_at, '{}'::jsonb as reads, generation, version, state, reason, skip, replaced_by, stale,
      stale_pending, partial, origin, started_by, group_id, priority, open_tasks, failed_tasks, ready_at, started_at,
      finished_at
    from runs with no data;
    alter table run_backups add primary key (run_id);
    create table task_backups as
    select run_id, name, turn, queue, state, attempts, failures, upstream, error, link, ready_at, started_at, finished_at,
      output, sealed_output, progress, checkpoint, sealed_checkpoint, '' as key_suffix
    from tasks with no data;
    alter table task_backups add primary key (run_id, name),
      add foreign key (run_id) references run_backups on delete cascade;
  `);
}
