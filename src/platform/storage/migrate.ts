import type { Knex } from "knex";
import { migrations } from "../../../migrations/index.ts";
import { Refusal } from "../../model/errors.ts";
import type { Database, Sql } from "./database.ts";

const MIGRATION_LOCK = 7_402_001;

const migrationSource: Knex.MigrationSource<string> = {
  getMigrations: async () => Object.keys(migrations),
  getMigrationName: (name) => name,
  getMigration: async (name) => ({
    up: migrations[name]!,
    down: () => Promise.reject(new Error("Migrations only go forward; restore a backup instead.")),
  }),
};

export async function appliedMigrations(db: Sql): Promise<string[]> {
  const [table] = await db.query<{ found: boolean }>(
    "select to_regclass('knex_migrations') is not null as found",
  );
  const rows = table?.found ? await db.query<{ name: string }>("select name from knex_migrations") : [];
  return rows.map((row) => row.name);
}

/** Safe when replicas start together: one migrates, in one transaction, while the others wait. */
export async function migrate(db: Database): Promise<void> {
  const done = await appliedMigrations(db);
  const unknown = done.find((name) => !(name in migrations));
  if (unknown) {
    throw new Refusal(
      "conflict",
      `A newer Signalbox has migrated this database (${unknown}). Upgrade this one.`,
    );
  }
  if (done.length === Object.keys(migrations).length) return;
  await db.knex.transaction(async (tx) => {
    await tx.raw("select pg_advisory_xact_lock(?)", [MIGRATION_LOCK]);
    await tx.migrate.latest({ migrationSource });
  });
}
