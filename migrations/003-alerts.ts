import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- One SLA of one run, or of one of its tasks, and how it turned out.
    create table deadlines (
      run_id bigint not null,
      task text not null,
      pipeline text not null,
      partition text not null,
      date date not null,
      due_at timestamptz not null,
      state text not null default 'open' check (state in ('open', 'met', 'missed', 'waived')),
      -- The first success, early or late.
      finished_at timestamptz,
      expected_at timestamptz,
      -- While upstream work is stuck: the last moment to put it right.
      fix_by timestamptz,
      at_risk_at timestamptz,
      held_up_by text,
      incident_id bigint,
      -- The next forecast, or the deadline itself.
      check_at timestamptz,
      primary key (run_id, task),
      constraint open_deadline_is_watched check ((check_at is not null) = (state = 'open'))
    );
    create index deadlines_to_check on deadlines (check_at) where check_at is not null;
    create index deadlines_by_time on deadlines (due_at);
    create index deadlines_by_date on deadlines (date, pipeline);
    create index deadlines_missed on deadlines (due_at) where state = 'missed';
    create index deadlines_by_incident on deadlines (incident_id) where incident_id is not null;

    create table incidents (
      id bigint generated always as identity primary key,
      kind text not null check (kind in ('failure', 'late')),
      pipeline text not null,
      team text,
      task text not null,
      -- The kind of error: failures that share it with an open incident join that one.
      signature text not null,
      error text not null,
      attempts integer not null default 0,
      link text,
      cause text not null,
      cause_set_by text,
      note text,
      opened_at timestamptz not null,
      acknowledged_at timestamptz,
      acknowledged_by text,
      resolved_at timestamptz,
      resolved_by text,
      -- Who has been told what, so that nobody hears it twice.
      ledger jsonb not null default '{"told": {}, "said": {}}',
      review_at timestamptz
    );
    create index incidents_open on incidents (pipeline) where resolved_at is null;
    create index incidents_by_pipeline on incidents (pipeline, opened_at);
    create index incidents_by_time on incidents (opened_at);
    create index incidents_to_review on incidents (review_at) where review_at is not null;

    -- cause: it failed, or is the bottleneck. held: it waited for a cause.
    create table incident_runs (
      incident_id bigint not null references incidents on delete cascade,
      run_id bigint not null,
      role text not null check (role in ('cause', 'held')),
      pipeline text not null,
      partition text not null,
      generation integer not null,
      joined_at timestamptz not null,
      -- For a failed ad hoc run: a later run has done the same thing.
      redone boolean not null default false,
      primary key (incident_id, run_id)
    );
    create index incident_runs_by_run on incident_runs (run_id);

    create table subscriptions (
      id bigint generated always as identity primary key,
      -- A Slack user or channel.
      recipient text not null,
      scope text not null check (scope in ('pipeline', 'team', 'market')),
      target text not null,
      kinds text[] not null check (kinds <@ '{failure,sla,success,digest}' and cardinality(kinds) > 0),
      timezone text,
      created_at timestamptz not null,
      unique (recipient, scope, target)
    );
    create index subscriptions_to_success on subscriptions (id) where 'success' = any (kinds);

    create table mutes (
      id bigint generated always as identity primary key,
      -- A Slack user or channel, or 'everyone'.
      recipient text not null,
      scope text not null check (scope in ('pipeline', 'team', 'market', 'incident')),
      target text not null,
      ends_at timestamptz not null,
      muted_by text not null,
      unique (recipient, scope, target)
    );

    -- Successes gathered for someone who has just been told of others.
    create table success_notices (
      recipient text primary key,
      sequence integer not null,
      quiet_until timestamptz not null,
      gathered jsonb not null
    );

    create table pause_summaries (
      pause_id bigint primary key
    );
  `);
}
