import { MINUTE, SECOND, later, DAY } from "../model/clock.ts";
import type { Duty } from "../model/duty.ts";
import { pruneOldReleases, pruneRunDetails, shortenOldLog } from "../scheduler/index.ts";
import { pruneMetricNotes } from "../alerts/tables/metric-notes.ts";
import { pruneMutes } from "../alerts/tables/subscriptions.ts";
import { pruneUnsent } from "./tables/datadog.ts";
import { pruneUntallied } from "./tables/tallies/write.ts";
import type { Services } from "../services.ts";
import { publishEditions } from "./editions.ts";
import { tallyFinishedRuns, untallyChangedRuns, talliesReader } from "./tallies.ts";
import { pruneBeats } from "../scheduler/tables/beats.ts";
import { pruneEvents } from "../scheduler/tables/events.ts";
import { pruneLimits } from "../scheduler/tables/limits.ts";
import { pruneDeclines } from "../scheduler/tables/declines.ts";
import { pruneWorkers } from "../scheduler/tables/workers.ts";
import { pruneBackups } from "../scheduler/tables/runs/backups.ts";
import { pruneReruns } from "../scheduler/tables/reruns.ts";
import { pruneMetricChanges } from "../scheduler/tables/changes.ts";
import { inHalves } from "../platform/storage/isolate.ts";
import { ROWS_PRUNED_AT_ONCE } from "../platform/storage/rows.ts";
import { pruneOutsideAlerts } from "../alerts/tables/outside-alerts.ts";

/** Deletes one step of each kind of row that nothing needs any more. True if some kind has more. */
async function pruneLeftovers(services: Services, now: Date): Promise<boolean> {
  const { db, project, log } = services;
  const expired = later(now, -project.settings.retention.runs);
  const steps = [
    () => pruneEvents(db, expired),
    () => pruneBeats(db, later(now, -Math.min(7 * DAY, project.settings.retention.runs))),
    () => pruneLimits(db, now),
    () => pruneWorkers(db),
    () => pruneDeclines(db),
    () => pruneBackups(db, now),
    () => pruneReruns(db, expired),
    () => pruneMutes(db, later(now, -30 * DAY)),
    () => pruneOutsideAlerts(db, later(now, -30 * DAY)),
    // These three pile up if Datadog is switched off, or only some processes have its key.
    () => pruneMetricChanges(db, later(now, -DAY)),
    () => pruneMetricNotes(db, later(now, -DAY)),
    () => pruneUnsent(db, later(now, -7 * DAY)),
    () => pruneUntallied(db),
    () => pruneOldReleases(services).then(() => []),
  ];
  let more = false;
  for (const step of steps) {
    await inHalves(log, "a kind of old row", [step], async () => {
      if ((await step()).length === ROWS_PRUNED_AT_ONCE) more = true;
    });
  }
  return more;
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
        (await pruneRunDetails(services, now)) ||
        (await shortenOldLog(services, now)) ||
        (await pruneLeftovers(services, now))
          ? now
          : undefined,
    },
  ];
}
