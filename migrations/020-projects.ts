import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    create table release_files (
      digest text primary key,
      project text not null,
      archive bytea not null,
      uploaded_at timestamptz not null default now()
    );
    -- It is compressed already.
    alter table release_files alter archive set storage external;

    alter table releases
      add project text not null default 'main',
      add deployed_by text not null default 'system:signalbox',
      add why text,
      add files text,
      add versions text[],
      add settings json not null default '{}',
      add changes json not null default '{"added":[],"changed":[],"removed":[],"rescheduled":[]}',
      add previous bigint,
      add restores bigint;
    create index releases_by_project on releases (project, id);
    update releases set versions = array(select version from pipelines where removed_at is null),
      settings = json_build_object('pools', (select pools from catalog))
    where id = (select max(id) from releases);

    alter table pipelines add release bigint;
    alter table runs add release bigint;
    alter table run_backups add release bigint;
    alter table api_tokens add project text;

    create table setup_trials (
      files text primary key references release_files on delete cascade,
      setup text not null,
      queues text[] not null,
      worker text,
      seen_at timestamptz not null default now(),
      finished boolean not null default false,
      error text
    );

    create table processes (
      id text primary key,
      project text not null,
      pipelines text[] not null,
      seen_at timestamptz not null
    );
  `);
}
