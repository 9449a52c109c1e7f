import type { Knex } from "knex";
import { migrations } from "../../../migrations/index.ts";
import { Refusal } from "../../model/errors.ts";
import type { Database, Sql } from "./database.ts";

const MIGRATION_LOCK = 7_402_001;

type Relocate = (statement: string) => string;

/**
 * Migrations are written for the schemas `public` and `reporting`. Tables go wherever the user's search path puts
 * them. If `reporting` cannot be had, or is another installation's, its views go beside the tables as `reporting_…`.
 */
async function relocation(tx: Knex): Promise<Relocate> {
  const { rows } = await tx.raw<{ rows: { present: boolean; usable: boolean }[] }>(
    `select reporting.oid is not null as present, case
       when to_regclass('reporting_runs') is not null then false
       when to_regclass('day_counts') is not null then true
       when reporting.oid is null then has_database_privilege(current_database(), 'create')
       else has_schema_privilege(reporting.oid, 'create')
         and not exists (select from pg_class where relnamespace = reporting.oid) end as usable
     from (select to_regnamespace('reporting')::oid as oid) reporting`,
  );
  const { present, usable } = rows[0]!;
  return (statement) => {
    const text = statement.replaceAll(/\bpublic\.(?=\w)/g, "");
    const placed = usable ? text : text.replaceAll(/\breporting\.(?=\w)/g, "reporting_");
    return usable && !present ? placed : placed.replace("create schema reporting;", "");
  };
}

function relocated(db: Knex, relocate: Relocate): Knex {
  const raw = (text: string, ...values: [Knex.RawBinding]): Knex.Raw => db.raw(relocate(text), ...values);
  return new Proxy(db, { get: (target, key): unknown => (key === "raw" ? raw : Reflect.get(target, key)) });
}

function sourceWith(relocate: Relocate): Knex.MigrationSource<string> {
  return {
    getMigrations: async () => Object.keys(migrations),
    getMigrationName: (name) => name,
    getMigration: async (name) => ({
      up: (db) => migrations[name]!(relocated(db, relocate)),
      down: () => Promise.reject(new Error("Migrations only go forward; restore a backup instead.")),
    }),
  };
}

/** The schema that Signalbox has migrated. One further along the search path may be another program's. */
const HOME = `select relnamespace::regnamespace::text from pg_class migrations
  where oid = to_regclass('knex_migrations') and (relnamespace::regnamespace::text = quote_ident(current_schema())
    or has_table_privilege(oid, 'insert')
      and exists (select from pg_class where relnamespace = migrations.relnamespace and relname = 'timetables'))`;

export async function appliedMigrations(db: Sql): Promise<string[]> {
  const [table] = await db.query<{ found: boolean }>(`select exists (${HOME}) as found`);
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
    // A timeout that suits everyday statements would stop an upgrade of a large database for good.
    await tx.raw("set local statement_timeout = 0");
    await tx.raw("select pg_advisory_xact_lock(?)", [MIGRATION_LOCK]);
    await tx.raw(
      `select set_config('search_path', coalesce((${HOME}), quote_ident(current_schema()), ''), true)`,
    );
    await tx.migrate.latest({ migrationSource: sourceWith(await relocation(tx)) });
  });
}
