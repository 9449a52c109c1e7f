import type { Knex } from "knex";

/** The tasks of the parent run that the child needs. Null, as in every existing row, means the whole run. */
export async function up(db: Knex): Promise<void> {
  await db.raw("alter table edges add column tasks text[]");
}
