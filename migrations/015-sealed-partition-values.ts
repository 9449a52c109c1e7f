import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw("alter table partitions add column sealed_values text");
}
