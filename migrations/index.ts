import type { Knex } from "knex";
import { up as core } from "./001-core.ts";
import { up as outbox } from "./002-outbox.ts";
import { up as alerts } from "./003-alerts.ts";
import { up as reports } from "./004-reports.ts";
import { up as markets } from "./005-markets.ts";
import { up as jobs } from "./006-jobs.ts";
import { up as access } from "./007-access.ts";
import { up as sealedValues } from "./009-sealed-values.ts";
import { up as pausesAndReruns } from "./010-pauses-and-reruns.ts";
import { up as marketLifeCycle } from "./012-market-life-cycle.ts";
import { up as pictures } from "./013-pictures.ts";
import { up as notifying } from "./014-notifying.ts";
import { up as threads } from "./015-threads.ts";
import { up as attemptKeys } from "./016-attempt-keys.ts";
import { up as sealedPartitionValues } from "./018-sealed-partition-values.ts";
import { up as takenAlong } from "./021-taken-along.ts";

/** Forward only, and named without an extension, so that source and build agree on what has run. */
export const migrations: Record<string, (db: Knex) => Promise<void>> = {
  "001-core": core,
  "002-outbox": outbox,
  "003-alerts": alerts,
  "004-reports": reports,
  "005-markets": markets,
  "006-jobs": jobs,
  "007-access": access,
  "009-sealed-values": sealedValues,
  "010-pauses-and-reruns": pausesAndReruns,
  "012-market-life-cycle": marketLifeCycle,
  "013-pictures": pictures,
  "014-notifying": notifying,
  "015-threads": threads,
  "016-attempt-keys": attemptKeys,
  "018-sealed-partition-values": sealedPartitionValues,
  "021-taken-along": takenAlong,
};
