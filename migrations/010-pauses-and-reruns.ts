import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- A partition's pause used to hold that key in every set, so one that is still open is copied to each of them.
    alter table pauses add column set text;
    update pauses set set = coalesce(
      (select set from partitions where key = target order by set <> 'market', set limit 1), 'market')
    where kind = 'partition';
    insert into pauses (kind, target, starts_at, ends_at, paused_by, reason, set)
    select kind, target, starts_at, ends_at, paused_by, reason, partitions.set
    from pauses join partitions on key = target and partitions.set <> pauses.set
    where kind = 'partition' and (ends_at is null or ends_at > now());
  `);
}
