import type { Knex } from "knex";

/**
 * A process of release 0.1 looks at the schema only as it starts, so one that was frozen or cut off during the
 * migration would go on by its old rules. It needs these columns to make a transition, to read changes and to send a
 * message, so without them it fails before it has done any of those.
 */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    alter table catalog rename revision to current_revision;
    alter table changes rename items to entries;
    alter table outbox rename turn to claims;
  `);
}
