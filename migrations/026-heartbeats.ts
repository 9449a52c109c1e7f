import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- One row for each execution of a job that runs elsewhere, given to one generation of a run.
    create table beats (
      id bigint generated always as identity primary key,
      run_id bigint not null,
      generation integer not null,
      pipeline text not null,
      partition text not null,
      -- The sender's own name for the execution, which pairs its end with its start.
      execution text,
      status text not null constraint beats_status check (status in ('started', 'succeeded', 'failed')),
      exit_code integer,
      log text not null,
      received_at timestamptz not null
    );
    create index beats_of_run on beats (run_id);
    create index beats_newest on beats (pipeline, partition, id);
    create unique index beats_of_execution on beats (pipeline, partition, execution) where execution is not null;

    create table ping_addresses (
      pipeline text primary key,
      hash text not null unique
    );
  `);
}
