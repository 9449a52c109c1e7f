import { describe } from "vitest";
import { serverStorage } from "../support/database.ts";
import { testSql } from "./sql-suite.ts";

describe("Postgres", () =>
  testSql("postgres", async () => {
    const storage = await serverStorage();
    return { url: storage.env.DATABASE_URL!, stop: () => storage.drop() };
  }));
