import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- One row. The revision rises whenever definitions, partitions, timetables or pauses change.
    create table catalog (
      only_row boolean primary key default true check (only_row),
      installation text not null default left(md5(random()::text), 8),
      revision bigint not null default 0,
      pools jsonb not null default '{}'
    );
    insert into catalog default values;
    -- From a sequence, so that a revision that was rolled back is never seen again.
    create sequence catalog_revisions;

    create table definitions (
      version text primary key,
      pipeline text not null,
      definition json not null,
      created_at timestamptz not null
    );

    create table pipelines (
      name text primary key,
      version text not null references definitions,
      team text,
      registered_at timestamptz not null,
      removed_at timestamptz
    );

    -- Each set of definitions ever registered, so that an older process restarting cannot roll them back.
    create table releases (
      id bigint generated always as identity primary key,
      hash text not null,
      registered_at timestamptz not null
    );

    create table partitions (
      set text not null,
      key text not null,
      timezone text,
      "values" jsonb not null,
      created_at timestamptz not null,
      retired_at timestamptz,
      primary key (set, key)
    );

    create table timetables (
      pipeline text not null,
      partition text not null,
      start timestamptz not null,
      eras json not null,
      -- The first slot that has not been handled yet.
      due_at timestamptz,
      primary key (pipeline, partition)
    );
    create index timetables_due on timetables (due_at) where due_at is not null;

    create table pauses (
      id bigint generated always as identity primary key,
      kind text not null check (kind in ('pipeline', 'team', 'partition', 'pool')),
      target text not null,
      starts_at timestamptz not null,
      ends_at timestamptz,
      paused_by text not null,
      reason text
    );

    create sequence run_ids;
    -- A run's row is its outcome and is never pruned. Tables that refer to it have no foreign key: the check would cost
    -- a lookup and a lock for every task.
    create table runs (
      id bigint primary key default nextval('run_ids'),
      pipeline text not null,
      partition text not null default '',
      version text not null,
      slot timestamptz,
      slot_key text,
      cadence text,
      period_start timestamptz,
      period_end timestamptz,
      date date not null,
      zone text not null,
      state text not null,
      generation integer not null default 1,
      priority smallint not null default 2,
      origin text not null,
      started_by text,
      params jsonb not null default '{}',
      sealed_params text,
      idempotency_key text,
      group_id text,
      watched boolean not null default false,
      stale boolean not null default false,
      partial boolean not null default false,
      reason text,
      skip text,
      replaced_by bigint,
      parked_on text,
      awaits text,
      stopping text,
      rerun_from text,
      open_tasks integer not null default 0,
      failed_tasks integer not null default 0,
      busy_tasks integer not null default 0,
      resting boolean not null default false,
      deadline timestamptz,
      succeeded_at timestamptz,
      created_at timestamptz not null,
      ready_at timestamptz,
      started_at timestamptz,
      finished_at timestamptz,
      constraint run_finishes_with_its_state
        check ((finished_at is not null) = (state in ('succeeded', 'failed', 'cancelled', 'skipped')))
    );
    create unique index runs_by_period on runs (pipeline, partition, slot_key) where slot_key is not null;
    create unique index runs_by_idempotency_key on runs (pipeline, idempotency_key) where idempotency_key is not null;
    create index runs_by_slot on runs (pipeline, partition, slot) where slot is not null;
    create index runs_by_pipeline on runs (pipeline, id);
    create index runs_by_date on runs (date, pipeline);
    create index runs_open on runs (pipeline, partition) where finished_at is null;
    create index runs_parked on runs (parked_on, priority, coalesce(slot, ready_at), id) where parked_on is not null;
    create index runs_unsuccessful on runs (state, id) where state in ('failed', 'cancelled', 'skipped');
    create index runs_by_group on runs (group_id) where group_id is not null;

    create table edges (
      child_id bigint not null,
      parent_id bigint,
      parent_pipeline text not null,
      parent_partition text not null,
      parent_key text not null,
      parent_slot timestamptz not null,
      optional boolean not null,
      read_generation integer,
      primary key (child_id, parent_pipeline, parent_partition, parent_key)
    );
    create index edges_by_parent on edges (parent_id) where parent_id is not null;
    create index edges_by_period on edges (parent_pipeline, parent_partition, parent_key) where parent_id is not null;
    create index edges_unlinked on edges (parent_pipeline, parent_partition, parent_key) where parent_id is null;

    create table tasks (
      run_id bigint not null,
      name text not null,
      state text not null,
      priority smallint not null default 2,
      queue text not null default 'default',
      attempts integer not null default 0,
      failures integer not null default 0,
      unmet_needs integer not null default 0,
      upstream text not null default 'succeeded',
      parked_on text,
      holds json not null default '[]',
      turn integer not null default 0,
      offered_at timestamptz,
      worker text,
      lease_until timestamptz,
      due_at timestamptz,
      timeout_at timestamptz,
      stop text,
      handle json,
      waits boolean not null default false,
      waiting_for text,
      wake_on text,
      link text,
      error text,
      ready_at timestamptz,
      started_at timestamptz,
      finished_at timestamptz,
      output json,
      progress json,
      checkpoint json,
      primary key (run_id, name),
      constraint lease_has_a_worker check ((worker is null) = (lease_until is null))
    );
    create index tasks_offered on tasks (queue, priority, offered_at) where offered_at is not null;
    create index tasks_leased on tasks (worker) where worker is not null;
    create index tasks_due on tasks (due_at) where due_at is not null;
    create index tasks_parked on tasks (parked_on, priority, ready_at, run_id, name) where parked_on is not null;
    create index tasks_by_wake_key on tasks (wake_on) where wake_on is not null;

    -- Attempts that did not succeed. The one that did is the task's own row.
    create table failed_attempts (
      run_id bigint not null,
      task text not null,
      generation integer not null,
      attempt integer not null,
      kind text not null check (kind in ('error', 'timeout', 'lost', 'cancelled')),
      error text not null,
      started_at timestamptz,
      finished_at timestamptz not null,
      primary key (run_id, task, generation, attempt)
    );
    create index failed_attempts_by_time on failed_attempts (finished_at);

    -- What a run and its tasks had come to when a rerun replaced them.
    create table generations (
      run_id bigint not null,
      generation integer not null,
      version text not null,
      state text not null,
      reason text,
      started_at timestamptz,
      finished_at timestamptz,
      tasks json not null,
      primary key (run_id, generation)
    );

    create table logs (
      run_id bigint not null,
      task text not null,
      generation integer not null,
      attempt integer not null,
      turn integer not null,
      -- Parts in order. The last one of a long log is its tail, and is rewritten as the log grows.
      part integer not null,
      text text not null,
      primary key (run_id, task, generation, attempt, turn, part)
    );

    create table limits (
      key text primary key,
      used integer not null check (used >= 0),
      parked integer not null check (parked >= 0),
      -- For a rate: when each recent start's place comes free.
      cooling json not null,
      due_at timestamptz
    );
    create index limits_due on limits (due_at) where due_at is not null;

    create table changes (
      id bigint generated always as identity,
      reader text not null,
      items json not null,
      primary key (reader, id)
    );

    create table events (
      seq bigint generated always as identity primary key,
      name text not null,
      id text not null,
      at timestamptz not null,
      partition text not null,
      status text not null,
      payload json,
      received_at timestamptz not null,
      unique (name, id)
    );
    create index events_by_time on events (name, partition, at);

    create table event_uses (
      run_id bigint not null,
      task text not null,
      generation integer not null,
      attempt integer not null,
      event_seq bigint not null,
      primary key (run_id, task, generation, attempt)
    );
    create index event_uses_by_event on event_uses (event_seq);

    -- A rerun or backfill as it was asked for. Its id makes confirming twice harmless.
    create table reruns (
      id text primary key,
      kind text not null,
      requested_by text not null,
      run_ids jsonb not null,
      -- Runs left stale whose owners are to be asked.
      asked_run_ids jsonb not null,
      created_at timestamptz not null
    );

    create table workers (
      id text primary key,
      queues text[] not null,
      -- The definitions whose code it has.
      versions text[] not null default '{}',
      seen_at timestamptz not null
    );

    create table secrets (
      name text primary key,
      sealed text not null
    );

    create table audit (
      id bigint generated always as identity primary key,
      at timestamptz not null,
      actor text not null,
      action text not null,
      subject text not null,
      run_id bigint,
      why text,
      detail jsonb not null
    );
    create index audit_by_subject on audit (subject, id);
  `);
}
