import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- When the digest was added to a subscription that was made without it.
    alter table subscriptions add column digest_added_at timestamptz;

    create index incidents_by_end on incidents (resolved_at) where resolved_at is not null;

    -- An incident that a person closed did not recover.
    create or replace view reporting.incidents as
    select id, kind, pipeline, coalesce(team, '') as team, task, cause, note, opened_at, acknowledged_at, resolved_at,
      case when resolved_by is null then date_part('epoch', resolved_at - opened_at) end as seconds_to_recover,
      resolved_by is not null as closed
    from public.incidents;
  `);
}
