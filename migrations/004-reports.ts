import type { Knex } from "knex";

const COUNTS = "succeeded, failed, cancelled, skipped, recovered, ad_hoc, timed, seconds";
const OPEN = "scheduled, waiting, blocked, queued, running";
const NONE_OPEN = "0 as scheduled, 0 as waiting, 0 as blocked, 0 as queued, 0 as running";

const COUNT_COLUMNS = `
  succeeded integer not null,
  failed integer not null,
  cancelled integer not null,
  skipped integer not null,
  -- Runs that failed and have since been rerun or marked.
  recovered integer not null,
  ad_hoc integer not null,
  -- Succeeded runs that really ran, and how long they took together.
  timed integer not null,
  seconds double precision not null`;

export async function up(db: Knex): Promise<void> {
  await tallies(db);
  await reportingViews(db);
  await db.raw(`
    -- The last period for which each digest or report went to each recipient.
    create table editions (
      kind text not null check (kind in ('digest', 'week', 'month')),
      recipient text not null,
      period date not null,
      covered_until timestamptz,
      primary key (kind, recipient)
    );

    -- Finished runs whose details are still stored, a batch a row.
    create table unpruned_runs (
      id bigint generated always as identity primary key,
      brief boolean not null,
      finished_at timestamptz not null,
      run_ids bigint[] not null
    );
    create index unpruned_runs_by_age on unpruned_runs (brief, finished_at);

    -- One row. Datadog keeps only the last point of a second, so replicas take turns by moving these on.
    create table metric_turns (
      only_row boolean primary key default true check (only_row),
      counted_at timestamptz not null default 'epoch',
      gauged_at timestamptz not null default 'epoch'
    );
    insert into metric_turns default values;

    create table metric_notes (
      id bigint generated always as identity primary key,
      at timestamptz not null,
      note json not null
    );

    create table datadog_unsent (
      id bigint generated always as identity primary key,
      kind text not null check (kind in ('samples', 'event')),
      at timestamptz not null,
      body json not null,
      held_until timestamptz not null default 'epoch'
    );
  `);
}

async function tallies(db: Knex): Promise<void> {
  await db.raw(`
    -- A run is in the tallies if its id is at most through_id and not in untallied_runs.
    create table tally_mark (
      only_row boolean primary key default true check (only_row),
      through_id bigint not null default 0
    );
    insert into tally_mark default values;

    create table untallied_runs (
      run_id bigint primary key,
      noted_at timestamptz not null default now()
    );

    create table half_hour_tallies (
      date date not null,
      partition text not null,
      pipeline text not null,
      half_hour timestamptz not null,
      ${COUNT_COLUMNS},
      -- The newest run that failed, for a button to point at.
      trouble_id bigint,
      primary key (date, partition, pipeline, half_hour)
    );
    create index half_hour_tallies_by_time on half_hour_tallies (half_hour);

    create table day_tallies (
      date date not null,
      pipeline text not null,
      ${COUNT_COLUMNS},
      last_success_at timestamptz,
      primary key (pipeline, date)
    );
    create index day_tallies_by_date on day_tallies (date);

    create table task_tallies (
      date date not null,
      partition text not null,
      pipeline text not null,
      half_hour timestamptz not null,
      task text not null,
      failed_attempts integer not null,
      -- Runs in which the task failed at least once and which succeeded all the same.
      flaky_runs integer not null,
      primary key (date, partition, pipeline, half_hour, task)
    );

    -- What each run adds to a tally.
    create view run_facts as
    select id, date, partition, pipeline, finished_at, cadence,
      date_bin('30 minutes', coalesce(slot, created_at), timestamptz 'epoch') as half_hour,
      (state = 'succeeded')::int as succeeded,
      (state = 'failed')::int as failed,
      (state = 'cancelled')::int as cancelled,
      (state = 'skipped')::int as skipped,
      (case when state = 'failed' then false
            when state in ('succeeded', 'skipped') and failed_tasks > 0 then true
            when generation = 1 then false
            else (select count(*) > 0 from generations where run_id = runs.id and generations.state = 'failed')
       end)::int as recovered,
      (slot is null)::int as ad_hoc,
      case when state in ('failed', 'blocked') then id end as trouble_id,
      (state = 'succeeded' and started_at is not null)::int as timed,
      coalesce(case when state = 'succeeded' then date_part('epoch', finished_at - started_at) end, 0) as seconds,
      (state = 'scheduled')::int as scheduled,
      (state = 'waiting')::int as waiting,
      (state = 'blocked')::int as blocked,
      (state = 'queued')::int as queued,
      (state = 'running')::int as running
    from runs;

    -- The ids go in as an array, so that they are looked up one by one whatever else a query filters on.
    create view untallied_facts as
    select * from run_facts where id = any (array(
      select run_id from untallied_runs
      union all
      select generate_series((select through_id + 1 from tally_mark), (select max(id) from runs))
    )) offset 0;

    -- Tallies plus the runs not in them: summed, these are exact at any moment.
    create view half_hour_counts as
    select date, partition, pipeline, half_hour, trouble_id, ${COUNTS}, ${NONE_OPEN} from half_hour_tallies
    union all
    select date, partition, pipeline, half_hour, trouble_id, ${COUNTS}, ${OPEN} from untallied_facts;

    create view day_counts as
    select date, pipeline, ${COUNTS}, ${NONE_OPEN} from day_tallies
    union all
    select date, pipeline, ${COUNTS}, ${OPEN} from untallied_facts;

    create view task_counts as
    select date, partition, pipeline, task, failed_attempts, flaky_runs from task_tallies
    union all
    select run.date, run.partition, run.pipeline, attempts.task, attempts.count, run.succeeded
    from untallied_facts run, lateral (
      select task, count(*)::int from failed_attempts where run_id = run.id and kind <> 'cancelled' group by task
    ) attempts;
  `);
}

/** What Grafana and analysts may read. These names are stable, and no parameter, output or log is among them. */
async function reportingViews(db: Knex): Promise<void> {
  const sums = `
    sum(succeeded) as succeeded, sum(failed) as failed, sum(cancelled) as cancelled, sum(skipped) as skipped,
    sum(recovered) as recovered, sum(waiting + blocked + queued + running) as unfinished,
    sum(seconds) / nullif(sum(timed), 0) as average_seconds`;
  await db.raw(`
    create schema reporting;

    create view reporting.pipelines as
    select name as pipeline, coalesce(team, '') as team, registered_at, removed_at from public.pipelines;

    create view reporting.runs as
    select id, pipeline, team, partition, date, slot, state, generation, origin, stale, reason, deadline,
      created_at, started_at, finished_at, date_part('epoch', finished_at - started_at) as seconds
    from public.runs left join reporting.pipelines using (pipeline);

    create view reporting.runs_by_day as
    select date, pipeline, team, ${sums}
    from day_counts left join reporting.pipelines using (pipeline) group by date, pipeline, team;

    create view reporting.runs_by_half_hour as
    select half_hour, date, pipeline, team, partition, ${sums}
    from half_hour_counts left join reporting.pipelines using (pipeline)
    group by half_hour, date, pipeline, team, partition;

    create view reporting.task_failures as
    select date, pipeline, team, task, sum(failed_attempts) as failed_attempts, sum(flaky_runs) as flaky_runs
    from task_counts left join reporting.pipelines using (pipeline) group by date, pipeline, team, task;

    create view reporting.deadlines as
    select run_id, pipeline, team, partition, task, date, due_at, state, finished_at, at_risk_at, held_up_by
    from public.deadlines left join reporting.pipelines using (pipeline);

    create view reporting.incidents as
    select id, kind, pipeline, coalesce(team, '') as team, task, cause, note, opened_at, acknowledged_at, resolved_at,
      date_part('epoch', resolved_at - opened_at) as seconds_to_recover
    from public.incidents;
  `);
}
