import type { Knex } from "knex";

/** Existing rows keep their `text` and get no counts, so that a large table is not rewritten. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    alter table logs
      -- The part's text, gzipped. Its "text" is then empty.
      add column packed bytea,
      -- Of the text as it was written.
      add column bytes integer,
      add column line_ends integer,
      -- When it was written, if it lies past the size that is kept for as long as the run's details.
      add column surplus_since timestamptz;
    alter table logs alter column packed set storage external;
    create index logs_surplus on logs (surplus_since) where surplus_since is not null;
  `);
}
