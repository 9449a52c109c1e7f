import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    alter table pauses drop constraint pauses_kind_check,
      add constraint pauses_kind_check check (kind in ('pipeline', 'team', 'tag', 'partition', 'pool'));
    alter table subscriptions drop constraint subscriptions_scope_check,
      add constraint subscriptions_scope_check check (scope in ('pipeline', 'team', 'tag', 'market'));
    alter table mutes drop constraint mutes_scope_check,
      add constraint mutes_scope_check check (scope in ('pipeline', 'team', 'tag', 'market', 'incident'));

    alter table catalog add column teams jsonb not null default '{}';

    -- What an email, @handle or #channel meant when Slack first knew it. Once "id" is set it stays.
    -- "missed": Slack has answered that it knows no such name, or several. With neither, Slack has yet to answer.
    create table slack_names (
      name text primary key,
      id text,
      missed boolean not null default false,
      file text not null,
      line integer not null
    );
  `);
}
