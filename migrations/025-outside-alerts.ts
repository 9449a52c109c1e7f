import type { Knex } from "knex";

/** Incidents that a monitoring system raises, which name no pipeline, and the holds that they put on work. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    alter table incidents
      add column alert jsonb,
      add column name text not null generated always as (coalesce(alert ->> 'name', pipeline)) stored,
      drop constraint incidents_kind_check,
      add constraint incidents_kind_check check (kind in ('failure', 'late', 'outside')),
      add constraint outside_incident_has_an_alert check ((kind = 'outside') = (alert is not null));

    create table outside_alerts (
      key text primary key,
      firing boolean not null,
      notification jsonb not null,
      heard_at timestamptz not null,
      unread boolean not null,
      unread_firing jsonb,
      incident_id bigint
    );
    create index outside_alerts_unread on outside_alerts (heard_at) where unread;

    create table holds (
      incident_id bigint primary key,
      name text not null,
      targets text[] not null
    );

    alter table subscriptions drop constraint subscriptions_scope_check, add constraint subscriptions_scope_check
      check (scope in ('pipeline', 'team', 'tag', 'market', 'alert', 'label'));
    alter table mutes drop constraint mutes_scope_check, add constraint mutes_scope_check
      check (scope in ('pipeline', 'team', 'tag', 'market', 'alert', 'label', 'incident'));

    create or replace view reporting.incidents as
      select id, kind, pipeline, coalesce(team, '') as team, task, cause, note, opened_at, acknowledged_at, resolved_at,
        case when resolved_by is null then date_part('epoch', resolved_at - opened_at) end as seconds_to_recover,
        resolved_by is not null as closed, name
      from incidents`);
}
