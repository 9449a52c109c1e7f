import type { Knex } from "knex";
import { up as core } from "./001-core.ts";
import { up as outbox } from "./002-outbox.ts";
import { up as alerts } from "./003-alerts.ts";
import { up as reports } from "./004-reports.ts";
import { up as markets } from "./005-markets.ts";
import { up as jobs } from "./006-jobs.ts";
import { up as access } from "./007-access.ts";
import { up as sealedValues } from "./008-sealed-values.ts";
import { up as pausesAndReruns } from "./009-pauses-and-reruns.ts";
import { up as marketLifeCycle } from "./010-market-life-cycle.ts";
import { up as pictures } from "./011-pictures.ts";
import { up as notifying } from "./012-notifying.ts";
import { up as threads } from "./013-threads.ts";
import { up as attemptKeys } from "./014-attempt-keys.ts";
import { up as sealedPartitionValues } from "./015-sealed-partition-values.ts";
import { up as takenAlong } from "./016-taken-along.ts";
import { up as stateChecks } from "./017-state-checks.ts";
import { up as health } from "./018-health.ts";
import { up as declinesAndKeyChecks } from "./019-declines-and-key-checks.ts";
import { up as projects } from "./020-projects.ts";
import { up as namesAndTags } from "./021-names-and-tags.ts";
import { up as taskFlow } from "./022-task-flow.ts";
import { up as taskEdges } from "./023-task-edges.ts";
import { up as renames } from "./024-renames.ts";
import { up as outsideAlerts } from "./025-outside-alerts.ts";
import { up as heartbeats } from "./026-heartbeats.ts";
import { up as consolePasses } from "./027-console.ts";
import { up as wholeLogs } from "./028-whole-logs.ts";
import { up as fence } from "./029-fence.ts";
import { up as firstDays } from "./030-first-days.ts";
import { up as largeOperations } from "./031-large-operations.ts";
import { up as cursors } from "./032-cursors.ts";

/** Forward only, and named without an extension, so that source and build agree on what has run. */
export const migrations: Record<string, (db: Knex) => Promise<void>> = {
  "001-core": core,
  "002-outbox": outbox,
  "003-alerts": alerts,
  "004-reports": reports,
  "005-markets": markets,
  "006-jobs": jobs,
  "007-access": access,
  "008-sealed-values": sealedValues,
  "009-pauses-and-reruns": pausesAndReruns,
  "010-market-life-cycle": marketLifeCycle,
  "011-pictures": pictures,
  "012-notifying": notifying,
  "013-threads": threads,
  "014-attempt-keys": attemptKeys,
  "015-sealed-partition-values": sealedPartitionValues,
  "016-taken-along": takenAlong,
  "017-state-checks": stateChecks,
  "018-health": health,
  "019-declines-and-key-checks": declinesAndKeyChecks,
  "020-projects": projects,
  "021-names-and-tags": namesAndTags,
  "022-task-flow": taskFlow,
  "023-task-edges": taskEdges,
  "024-renames": renames,
  "025-outside-alerts": outsideAlerts,
  "026-heartbeats": heartbeats,
  "027-console": consolePasses,
  "028-whole-logs": wholeLogs,
  "029-fence": fence,
  "030-first-days": firstDays,
  "031-large-operations": largeOperations,
  "032-cursors": cursors,
};
