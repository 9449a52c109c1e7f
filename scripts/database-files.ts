import { execa } from "execa";
import { pino } from "pino";
import { groupedBy } from "../src/model/group-by.ts";
import type { Sql } from "../src/platform/storage/database.ts";
import { migrate } from "../src/platform/storage/migrate.ts";
import { connectPostgres } from "../src/platform/storage/postgres.ts";
import { camelCase } from "../src/platform/storage/rows.ts";
import { postgresProgram } from "./servers.ts";

const MADE_BY = "Generated from the migrations by `npm run schema`. Do not edit.";

/** As `rows.ts` of the storage folder parses them. */
const TYPES: [RegExp, string][] = [
  [/^(int[248]|float[48]|numeric)$/, "number"],
  [/^bool$/, "boolean"],
  [/^timestamptz$/, "Date"],
  [/^jsonb?$/, "Json"],
  [/^bytea$/, "Uint8Array"],
  [/^(text|date|uuid)$/, "string"],
];

interface Column {
  table: string;
  name: string;
  type: string;
  required: boolean;
  /** A CHECK on this column alone. */
  check: string | null;
}

function typeOf({ table, name, type, required, check }: Column): string {
  const words = check?.includes("= ANY") ? (check.match(/(?<=['{,])[\w-]+(?=['},])/g) ?? []) : [];
  const listed = words.map((word) => JSON.stringify(word)).join(" | ");
  const item = listed || TYPES.find(([names]) => names.test(type.replace(/^_/, "")))?.[1];
  if (!item) throw new Error(`${table}.${name} has the type ${type}, which Signalbox does not parse.`);
  return `${item}${type.startsWith("_") ? "[]" : ""}${required || item === "Json" ? "" : " | null"}`;
}

async function rowTypes(sql: Sql): Promise<string> {
  const columns = await sql.query<Column>(
    `select relname as table, attname as name, typname as type, attnotnull as required,
       (select min(pg_get_constraintdef(oid)) from pg_constraint
        where conrelid = attrelid and contype = 'c' and conkey = array[attnum]) as check
     from pg_class join pg_attribute on attrelid = pg_class.oid join pg_type on pg_type.oid = atttypid
     where relnamespace = 'public'::regnamespace and relkind in ('r', 'p') and not relispartition
       and relname !~ '^knex_' and attnum > 0 and not attisdropped
     order by relname collate "C", attnum`,
  );
  const tables = [...groupedBy(columns, ({ table }) => table)].map(([table, own]) => {
    const fields = own.map((column) => `    ${camelCase(column.name)}: ${typeOf(column)};\n`);
    return `  ${table}: {\n${fields.join("")}  };\n`;
  });
  return `// ${MADE_BY}
import type { Json } from "./json.ts";

/** A row of each table, as a query gives it. */
export interface Rows {
${tables.join("")}}
`;
}

async function dump(url: string): Promise<string> {
  const flags = ["--schema-only", "--no-owner", "--no-privileges", "--exclude-table=knex_*"];
  const { stdout } = await execa(postgresProgram("pg_dump"), [...flags, url]);
  // Comments and settings differ from one version of pg_dump to the next.
  const lines = stdout.split("\n").filter((line) => !/^(--|\\|SET |SELECT pg_catalog)/.test(line));
  return `-- ${MADE_BY}\n\n${lines
    .join("\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim()}\n`;
}

/** Migrates an empty database, and gives the files that describe it, by their path in the repository. */
export async function databaseFiles(url: string): Promise<Record<string, string>> {
  const db = connectPostgres(url, pino({ level: "silent" }));
  try {
    await migrate(db);
    return { "migrations/schema.sql": await dump(url), "src/model/rows.ts": await rowTypes(db) };
  } finally {
    await db.close();
  }
}
