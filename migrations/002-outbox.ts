import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- One row for each message, holding its newest state. It is pending while due_at is set.
    create table outbox (
      id bigint generated always as identity primary key,
      key text not null unique,
      transport text not null,
      destination text not null,
      -- A channel hears before the hundreds who may be subscribed to the same news.
      direct boolean generated always as (left(destination, 1) in ('U', 'W')) stored,
      fallback_to text,
      thread_of text,
      priority smallint not null,
      payload json not null,
      hash text not null,
      queued_at timestamptz not null,
      due_at timestamptz,
      -- Real time. The turn rises with each claim, so that a sender whose lease ran out cannot record anything.
      lease_until timestamptz,
      turn integer not null default 0,
      failures integer not null default 0,
      -- A post may have reached Slack since this time without our hearing of it. It carries the marker.
      doubt_since timestamptz,
      marker uuid not null default gen_random_uuid(),
      channel text,
      ts text,
      -- Slack's file id for each picture already uploaded, by the picture's hash.
      uploads json not null default '{}',
      sent_at timestamptz,
      error text
    );
    create index outbox_pending on outbox (transport, priority, direct, queued_at, id) where due_at is not null;
    create index outbox_pending_replies on outbox (thread_of, id) where due_at is not null and thread_of is not null;
    create index outbox_by_age on outbox (queued_at);

    -- What no replica may send for now: after a Retry-After, an outage or a broken token.
    create table outbox_holds (
      scope text primary key,
      until timestamptz not null,
      reason text not null
    );

    -- The share of Slack's edit limit that progress may use, as a token bucket in real time.
    create table progress_allowance (
      only_row boolean primary key default true check (only_row),
      spent_until timestamptz not null default now()
    );
    insert into progress_allowance default values;

    create table progress_messages (
      key text primary key,
      channel text not null,
      user_id text,
      title text,
      note text,
      created_at timestamptz not null,
      -- It needs rendering while these two differ.
      changed bigint not null default 1,
      rendered bigint not null default 0,
      -- Real time: it rests between renders, and for less long once a run has changed state.
      rest_until timestamptz not null default '-infinity',
      short_rest_until timestamptz not null default '-infinity',
      -- The time left moves on even when nothing changes.
      refresh_at timestamptz
    );
    create index progress_messages_to_refresh on progress_messages (refresh_at) where refresh_at is not null;
    create index progress_messages_changed on progress_messages (rest_until) where changed <> rendered;
    create index progress_messages_by_age on progress_messages (created_at);

    create table progress_runs (
      key text not null references progress_messages on delete cascade,
      run_id bigint not null,
      generation integer not null,
      position bigint generated always as identity,
      primary key (key, run_id)
    );
    create index progress_runs_by_run on progress_runs (run_id);

    -- A rerun or backfill that was previewed. Its buttons carry only the id.
    create table rerun_drafts (
      id text primary key,
      user_id text not null,
      draft json not null,
      created_at timestamptz not null
    );

    alter table reruns add column owners_told boolean not null default false;
    create index reruns_untold on reruns (created_at) where not owners_told;
  `);
}
