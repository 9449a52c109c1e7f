import type { Knex } from "knex";
import * as core from "./001-core.ts";
import * as outbox from "./002-outbox.ts";
import * as alerts from "./003-alerts.ts";
import * as reports from "./004-reports.ts";
import * as markets from "./005-markets.ts";
import * as jobs from "./006-jobs.ts";
import * as access from "./007-access.ts";

/** Forward only, and named without an extension, so that source and build agree on what has run. */
export const migrations: Record<string, { up(db: Knex): Promise<void> }> = {
  "001-core": core,
  "002-outbox": outbox,
  "003-alerts": alerts,
  "004-reports": reports,
  "005-markets": markets,
  "006-jobs": jobs,
  "007-access": access,
};
