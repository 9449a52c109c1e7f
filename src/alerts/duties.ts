import { type Change, type ChangeReader, runIdsOf } from "../model/change.ts";
import { earliest, later, SECOND } from "../model/clock.ts";
import type { Duty } from "../model/duty.ts";
import type { Catalog } from "../model/catalog.ts";
import { isFinalRun, pipelinesOf } from "../model/run.ts";
import { SET_ASIDE_FOR } from "../platform/storage/isolate.ts";
import { claimChanges, readApart, restoreChanges } from "../scheduler/tables/changes.ts";
import type { Services } from "../services.ts";
import { checkDeadlines, retrackDeadlines, trackDeadlines } from "./deadlines.ts";
import { neededEdges } from "./forecast/steps.ts";
import { recordFailures } from "./incidents/failed-run.ts";
import { noteRedone } from "./incidents/redone.ts";
import { definitionAlertDuty, stuckStopsDuty } from "./notices/warnings.ts";
import { outgoingPingDuties } from "./notices/outgoing-ping.ts";
import { stallsDuty } from "./notices/stalls.ts";
import { summarisePauses, flushSuccesses, gatherSuccesses } from "./notices/summaries.ts";
import { outsideTransports } from "./notify/transports.ts";
import { reviewDueIncidents } from "./review.ts";
import { alertsAgenda, reviewIncidentsOf, reviewOpenIncidents } from "./tables/incidents/incidents.ts";
import { ALERTS_DUTY, withAlerts, type AlertWork } from "./work.ts";
import { tellOfOverlaps, tellOfPrints, tellOfRetries, tellOfWarnings } from "./notices/task-warnings.ts";
import { readOutsideAlerts } from "./outside/read-alerts.ts";
import { applyHolds, reviewHeldWork } from "./outside/holds.ts";

function isTrouble(change: Change): boolean {
  if (change.kind === "task") return change.what === "ended" && change.state === "failed";
  const { state, previous, generation } = change;
  if (state === "failed" || state === "blocked" || state === "cancelled") return true;
  return previous === "failed" || previous === "blocked" || (generation > 1 && isFinalRun(state));
}

/** Of a task that is not an item. */
function isOwnFailure(change: Change): boolean {
  return change.kind === "task" && change.index === undefined && isTrouble(change);
}

function isRoutine(change: Change): boolean {
  if (change.kind === "task")
    return (change.hasSla || change.tellsPrints || change.state === "retrying") && change.what === "ended";
  return isFinalRun(change.state) || (change.hasSla && change.previous === null);
}

/** Ordinary successes wait for the duty's next round, so that a busy engine wakes nobody. */
export const alertReaders: ChangeReader[] = [
  { name: ALERTS_DUTY, urgent: true, wants: isTrouble },
  { name: "alerts-routine", urgent: false, wants: (change) => isRoutine(change) && !isTrouble(change) },
];

/** Asks for a review of each incident that these changes may have ended, widened or brought back. */
async function touchIncidents(work: AlertWork, changes: Change[], succeeded: Change[]): Promise<void> {
  const { tx, catalog, now } = work;
  const troubled = changes.filter((change) => isTrouble(change) || change.state === "skipped");
  const blocked = changes.filter(({ state }) => state === "blocked").map(({ runId }) => runId);
  const above = blocked.length > 0 ? await neededEdges(tx, catalog, blocked) : [];
  const runIds = [...troubled.map(({ runId }) => runId), ...above.flatMap(({ parentId }) => parentId ?? [])];
  await reviewIncidentsOf(tx, runIds, pipelinesOf(succeeded), now);
}

const isTimed = ({ hasSla }: Change): boolean => hasSla;

/** Changes only say where to look: replicas may read them out of order, so each step reads the runs themselves. */
async function handleChanges(work: AlertWork, changes: Change[]): Promise<void> {
  await trackDeadlines(work, runIdsOf(changes, isTimed));
  await recordFailures(
    work,
    runIdsOf(changes, ({ state }) => state === "failed"),
    runIdsOf(changes, isOwnFailure),
  );
  await tellOfWarnings(work, changes.filter(isOwnFailure));
  await tellOfPrints(work, changes);
  await tellOfOverlaps(work, changes);
  await tellOfRetries(work, changes);
  const ofRuns = changes.filter(({ kind }) => kind === "run");
  const succeeded = ofRuns.filter(({ state }) => state === "succeeded");
  await noteRedone(work, ofRuns);
  await touchIncidents(work, changes, succeeded);
  await gatherSuccesses(work, succeeded);
}

async function readChanges(work: AlertWork): Promise<{ timed: number[]; more: boolean }> {
  const claims = [];
  for (const { name } of alertReaders) claims.push(await claimChanges(work.tx, name));
  const changes = claims.flatMap((claim) => claim.changes);
  await readApart(work, ALERTS_DUTY, changes, (some) => handleChanges(work, some));
  return { timed: runIdsOf(changes, isTimed), more: claims.some((claim) => claim.more) };
}

/** Has every reader try again what it could not read: the cause may have been mended, or a new release deployed. */
function secondChancesDuty({ db }: Services): Duty {
  let last: Date | undefined;
  return {
    name: "set-aside-changes",
    role: "scheduler",
    every: SET_ASIDE_FOR,
    async pass(now) {
      if (last && now < later(last, SET_ASIDE_FOR / 2)) return undefined;
      await restoreChanges(db);
      last = now;
      return undefined;
    },
  };
}

function alertsDuty(services: Services): Duty {
  // Forgetting these, as a restart does, only costs one needless look at the open deadlines and incidents.
  let tracked: Catalog | undefined;
  let trackedAudience: string | undefined;
  let trackedWaiting: string | undefined;
  const readers = alertReaders.map(({ name }) => name);
  return {
    name: ALERTS_DUTY,
    role: "scheduler",
    every: 2 * SECOND,
    async pass(now) {
      let agenda = await alertsAgenda(services.db, readers);
      // Before the changes, so that an alert explains the failures that came with it. It has a transaction of its
      // own, since each sender's next notification waits for that, on a connection that workers need too.
      let more = agenda.unread && (await withAlerts(services, readOutsideAlerts));
      const isDue = (time: Date | null): boolean => time !== null && time <= now;
      const { changed, unread, audience, waiting, deadline, review, successes, pause } = agenda;
      const outdated =
        (await services.engine.catalog()).revision !== tracked?.revision || audience !== trackedAudience;
      const heldMoved = waiting !== (trackedWaiting ?? "");
      if (outdated || changed || unread || heldMoved || [deadline, review, successes, pause].some(isDue)) {
        tracked = await withAlerts(services, async (work) => {
          const isNewCatalog = work.catalog.revision !== tracked?.revision;
          if (isNewCatalog) await retrackDeadlines(work, tracked);
          if (isNewCatalog || audience !== trackedAudience) await reviewOpenIncidents(work.tx, work.now);
          if (heldMoved) await reviewHeldWork(work);
          const read = await readChanges(work);
          more ||= read.more;
          await checkDeadlines(work, read.timed);
          await reviewDueIncidents(work);
          if (isDue(successes)) await flushSuccesses(work);
          if (isDue(pause)) await summarisePauses(work);
          return work.catalog;
        });
        trackedAudience = audience;
        trackedWaiting = waiting;
        agenda = await alertsAgenda(services.db, readers);
      }
      if (agenda.holdsDiffer) {
        await applyHolds(services);
        more = true;
      }
      // A summary that is still due is waiting for the planner, so look again in a second rather than at once.
      const summary = isDue(agenda.pause) ? later(now, SECOND) : agenda.pause;
      return earliest([more ? now : null, agenda.deadline, agenda.review, agenda.successes, summary]);
    },
  };
}

export function alertDuties(services: Services): Duty[] {
  return [
    secondChancesDuty(services),
    alertsDuty(services),
    definitionAlertDuty(services),
    stuckStopsDuty(services),
    stallsDuty(services),
    ...outgoingPingDuties(services),
    ...outsideTransports(services),
  ];
}
