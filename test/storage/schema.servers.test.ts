import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { databaseFiles } from "../../scripts/database-files.ts";
import { serverStorage } from "../support/database.ts";

test("the schema dump and the row types are those of the migrations: if not, run `npm run schema`", async () => {
  const storage = await serverStorage();
  onTestFinished(() => storage.drop());
  const made = await databaseFiles(storage.env.DATABASE_URL);
  expect(Object.keys(made)).toHaveLength(2);
  for (const [path, text] of Object.entries(made)) expect(readFileSync(path, "utf8"), path).toBe(text);
});
