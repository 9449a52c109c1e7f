import type { TestSignalbox } from "../support/signalbox.ts";

/** Calls the API with text and gives back text, so that the test's own parser rounds nothing. */
export async function rawApi(box: TestSignalbox, method: string, path: string, body?: string) {
  const headers = { authorization: `Bearer ${box.token}` };
  const response = await fetch(box.url + path, { method, headers, body });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
  return text;
}

/** Every row of every table, as a backup would hold them. */
export async function dumpOf({ services: { db } }: TestSignalbox) {
  const tables = await db.query<{ tablename: string }>(
    "select tablename from pg_tables where schemaname = current_schema()",
  );
  const lines: string[] = [];
  for (const { tablename } of tables) {
    const rows = await db.search<{ line: string }>(`select t::text as line from "${tablename}" t`);
    lines.push(...rows.map(({ line }) => `${tablename} ${line}`));
  }
  return lines.join("\n");
}
