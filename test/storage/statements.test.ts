import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import pg from "pg";
import { afterAll, beforeAll, expect, test } from "vitest";
import { groupedBy } from "../../src/model/group-by.ts";
import { withClient } from "../../src/platform/storage/database.ts";
import { camelCase } from "../../src/platform/storage/rows.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { findStatements, type Kind, type Statement } from "./find-statements.ts";

let box: TestSignalbox;
let statements: Statement[];
let tables: string[];
const kindsByType = new Map<number, Kind>();
const at = ({ file, line }: Statement) => `${file}:${line}`;

const KINDS: [RegExp, Kind][] = [
  [/^(int[248]|float[48]|numeric|oid)$/, "number"],
  [/^bool$/, "boolean"],
  [/^timestamptz$/, "Date"],
  [/^(jsonb?|void)$/, "any"],
  [/^(text|name|varchar|date|uuid)$/, "string"],
];

beforeAll(async () => {
  statements = await findStatements();
  box = await startTestSignalbox({ roles: [] });
  const { db } = box.services;
  for (const { oid, typname } of await db.query("select oid, typname from pg_type")) {
    const kind = KINDS.find(([name]) => name.test(typname.replace(/^_/, "")))?.[1] ?? "object";
    kindsByType.set(oid, typname.startsWith("_") ? `${kind}[]` : kind);
  }
  const own = "select tablename from pg_tables where schemaname = 'public' and tablename !~ '^knex_'";
  tables = (await db.query(own)).map(({ tablename }) => tablename);
}, 180_000);
afterAll(() => box.stop());

/** Has Postgres parse a statement and name its columns, without running it. */
function describe(client: pg.PoolClient, text: string): Promise<pg.FieldDef[]> {
  return new Promise((resolve, reject) => {
    let fields: pg.FieldDef[] = [];
    client.query({
      submit(connection) {
        connection.parse({ name: "", text, types: [] }, true);
        connection.describe({ type: "S", name: "" }, true);
        connection.sync();
      },
      handleRowDescription: (description) => (fields = description.fields),
      handleError: reject,
      handleReadyForQuery: () => resolve(fields),
    } as pg.Submittable);
  });
}

function mismatches({ row }: Statement, fields: pg.FieldDef[]): string[] {
  const columns = new Map(
    fields.map(({ name, dataTypeID }) => [camelCase(name), kindsByType.get(dataTypeID)!]),
  );
  return [...(row ?? [])].flatMap(([name, { kinds, optional }]) => {
    const given = columns.get(name);
    if (!given) return optional ? [] : `gives no column for "${name}"`;
    const fits =
      [...kinds].every((kind) => kind === given || kind.startsWith("any")) || given.startsWith("any");
    return fits ? [] : `gives "${name}" as ${given}, not ${[...kinds].join(" or ")}`;
  });
}

test("every statement is a constant, so that it can be checked and prepared", () => {
  expect(statements.length).toBeGreaterThan(300);
  expect(statements.filter(({ text }) => text === undefined).map(at)).toEqual([]);
});

test("every statement fits the schema, and gives the columns of its row type", async () => {
  const problems: string[] = [];
  await withClient(box.services.db.pool, async (client) => {
    for (const statement of statements) {
      const found: string[] = [];
      let fields: pg.FieldDef[] = [];
      for (const part of statement.text?.split(/;\s/) ?? [])
        fields = await describe(client, part).catch((error) => (found.push(error.message), []));
      if (statement.text && found.length === 0) found.push(...mismatches(statement, fields));
      problems.push(...found.map((problem) => `${at(statement)} ${problem}`));
    }
  });
  expect(problems).toEqual([]);
});

/** A file says which tables it owns in a comment, `// Tables: runs, generations.` A large table has a folder. */
function declaredIn(file: string): string[] {
  const list = /^\/\/ Tables?: ([^.]*)\./m.exec(readFileSync(file, "utf8"))?.[1] ?? "";
  return file.includes("/tables/") ? (list.match(/\w+/g) ?? []) : [];
}

test("each table has one owner", () => {
  const files = [...new Set(statements.map(({ file }) => file))];
  const claims = files.flatMap((file) =>
    declaredIn(file).map((table) => ({
      table,
      owner: dirname(file).endsWith("/tables") ? file : dirname(file),
    })),
  );
  const owners = groupedBy(claims, ({ table }) => table);
  const ownersOf = (table) => [...new Set(owners.get(table)?.map(({ owner }) => owner))];
  expect(
    tables
      .filter((table) => ownersOf(table).length !== 1)
      .map((table) => `${table}: ${ownersOf(table).join()}`),
  ).toEqual([]);
});

test("a statement lives with the owner of a table that it writes or, if it writes none, of one that it reads", () => {
  const named = (text: string, pattern: RegExp) =>
    [...new Set([...text.matchAll(pattern)].map(([, name]) => name))].filter((name) => tables.includes(name));
  const strays = statements.flatMap((statement) => {
    const text = statement.text ?? "";
    const written = named(text, /\b(?:insert into|update|delete from|merge into)\s+(\w+)/g);
    const used = written.length > 0 ? written : named(text, /(?:\bfrom|\bjoin|,)\s+(\w+)(?![.(\w])/g);
    const atHome = used.length === 0 || used.some((table) => declaredIn(statement.file).includes(table));
    return atHome ? [] : `${at(statement)} ${written.length > 0 ? "writes" : "reads"} ${used.join(", ")}`;
  });
  expect(strays).toEqual([]);
});
