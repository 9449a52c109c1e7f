import { MINUTE, SECOND, later, DAY } from "../model/clock.ts";
import type { Duty } from "../model/duty.ts";
import { pruneRunDetails } from "../scheduler/index.ts";
import { pruneMetricNotes } from "../alerts/tables/metric-notes.ts";
import { pruneMutes } from "../alerts/tables/subscriptions.ts";
import { pruneUnsent } from "./tables/datadog.ts";
import { pruneUntallied } from "./tables/tallies/write.ts";
import type { Services } from "../services.ts";
import { publishEditions } from "./editions.ts";
import { tallyFinishedRuns, untallyChangedRuns, talliesReader } from "./tallies.ts";
import { pruneEvents } from "../scheduler/tables/events.ts";
import { pruneLimits } from "../scheduler/tables/limits.ts";
import { pruneWorkers } from "../scheduler/tables/workers.ts";
import { pruneBackups } from "../scheduler/tables/runs/backups.ts";
import { pruneReruns } from "../scheduler/tables/reruns.ts";
import { pruneMetricChanges } from "../scheduler/tables/changes.ts";
import { ROWS_PRUNED_AT_ONCE } from "../platform/storage/rows.ts";

/** Deletes one step of each kind of row that nothing needs any more. True if some kind has more. */
async function pruneLeftovers({ db, project }: Services, now: Date): Promise<boolean> {
  const expired = later(now, -project.settings.retention.runs);
  const deleted = [
    await pruneEvents(db, expired),
    await pruneLimits(db, now),
    await pruneWorkers(db),
    await pruneBackups(db, now),
    await pruneReruns(db, expired),
    await pruneMutes(db, later(now, -30 * DAY)),
    // These three pile up if Datadog is switched off, or only some processes have its key.
    await pruneMetricChanges(db, later(now, -DAY)),
    await pruneMetricNotes(db, later(now, -DAY)),
    await pruneUnsent(db, later(now, -7 * DAY)),
    await pruneUntallied(db),
  ];
  return deleted.some((rows) => rows.length === ROWS_PRUNED_AT_ONCE);
}

export function reportDuties(services: Services): Duty[] {
  const { db } = services;
  return [
    {
      name: talliesReader.name,
      role: "scheduler",
      every: 30 * SECOND,
      async pass(now) {
        await untallyChangedRuns(db);
        return (await tallyFinishedRuns(db)) ? now : undefined;
      },
    },
    { name: "editions", role: "scheduler", every: MINUTE, pass: (now) => publishEditions(services, now) },
    {
      name: "retention",
      role: "scheduler",
      every: 10 * MINUTE,
      pass: async (now) =>
        (await pruneRunDetails(services, now)) || (await pruneLeftovers(services, now)) ? now : undefined,
    },
  ];
}
