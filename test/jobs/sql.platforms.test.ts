import { describe } from "vitest";
import { startMariaDb } from "../../scripts/platforms/mariadb.ts";
import { testSql } from "./sql-suite.ts";

describe("MariaDB", () => testSql("mysql", startMariaDb));
