import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- While the key is being prepared, the only pipelines that may run for it. Null once it is open to all.
    alter table partitions add column only_for text[];

    -- Derived before the market's whole history was read.
    alter table boundaries add column provisional boolean not null default false;

    create or replace view market_boundaries as
      select m.key as market, b.source, b.geometry, b.area_km2, b.parts, b.coverage, b.updated_at, b.provisional
      from boundaries b join markets m on m.id = b.market_id;

    -- Release 0.1 told a half-made market by its having no key, which such a market now gets early.
    update markets set unfinished = true where key not in (select key from partitions where set = 'market');
  `);
}
