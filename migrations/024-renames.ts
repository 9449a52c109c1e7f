import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- Releases from before are not announced.
    alter table releases add announced boolean not null default true;
    alter table releases alter announced set default false;
    create index releases_to_announce on releases (id) where not announced;

    alter table pipelines add renamed_to text;

    create table rename_questions (
      id bigint generated always as identity primary key,
      pipeline text not null,
      former text not null,
      past_slots integer not null,
      asked text[] not null default '{}',
      answer text check (answer in ('renamed', 'new', 'withdrawn')),
      answered_by text,
      announced boolean not null default false
    );
    create unique index one_open_rename_question on rename_questions (pipeline) where answer is null;
  `);
}
