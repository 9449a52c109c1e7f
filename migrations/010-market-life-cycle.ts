import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    alter table markets
      -- Its first onboarding has not set up the sync yet. A deleted market of the same key may have left a partition.
      add column unfinished boolean not null default false,
      -- Its records were replaced by another feed's, and what read the old ones has not been marked stale yet.
      add column history_replaced boolean not null default false;

    alter table boundaries
      drop constraint boundaries_market_id_fkey,
      add foreign key (market_id) references markets on update cascade on delete cascade;

    -- Onboardings up to this run can no longer change the market. The row outlives a deleted market.
    create table market_onboardings (key text primary key, settled_run_id bigint not null);

    insert into market_onboardings
      select m.key, max(runs.id)
      from markets m
      left join partitions p on p.set = 'market' and p.key = m.key
      join runs on runs.pipeline = 'onboard-city' and runs.finished_at is not null
        and (p.retired_at is not null or runs.state = 'succeeded'
          and lower(runs.params->>'city') = lower(m.name) and lower(runs.params->>'operator') = lower(m.operator))
      group by m.key;

    -- Forms that were closed without being submitted, so that whichever process still works on one can stop.
    create table closed_forms (request_id text primary key, closed_at timestamptz not null);
  `);
}
