import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- Mentions and direct messages that were taken as commands, so that one delivered again does not act twice.
    create table slack_messages_handled (
      id text primary key,
      handled_at timestamptz not null
    );

    -- The outbox key of the thread that a progress message is in, if it was asked for in one.
    alter table progress_messages add column thread_of text;
    create index progress_messages_by_thread on progress_messages (thread_of) where thread_of is not null;

    -- Finds what a thread is about from its first message.
    create index outbox_by_ts on outbox (ts) where ts is not null;

    create index runs_stale on runs (id) where stale and state = 'succeeded';

    -- The stale runs that have been considered for a notice to their owners. Those stale already are not news.
    create table stale_notices (
      run_id bigint primary key,
      generation integer not null,
      -- Null if no notice was called for.
      sent_at timestamptz
    );
    insert into stale_notices (run_id, generation) select id, generation from runs where stale and state = 'succeeded';

    -- Audit rows now name their run's date, since they outlive the run.
    update audit set detail = jsonb_strip_nulls(jsonb_build_object('date', runs.date, 'partition', nullif(runs.partition, ''))) || detail
    from runs where runs.id = audit.run_id and coalesce(detail ->> 'runs', '1') = '1';
  `);
}
