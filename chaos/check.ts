import * as code from "./checks/code.ts";
import { limitsHold } from "./checks/limits.ts";
import * as once from "./checks/once.ts";
import { runsFollowParents, slotsAreAwaited, tasksFollowParents } from "./checks/order.ts";
import * as outside from "./checks/outside.ts";
import * as workflows from "./checks/workflows.ts";
import type { Evidence } from "./evidence.ts";

export const GUARANTEES = {
  "Every accepted trigger ends exactly once": once.triggersEndOnce,
  "Every due slot ends exactly once": once.slotsEndOnce,
  "A success is the result of the last attempt": once.resultsAreReal,
  "Only a struck worker loses attempts": once.attemptsAreNotWasted,
  "No task fails without cause": code.failuresAreEarned,
  "A worker that lost its lease writes nothing": once.lostLeasesWriteNothing,
  "No task starts before its parents": tasksFollowParents,
  "No run starts before its parents": runsFollowParents,
  "No run starts before its slot": slotsAreAwaited,
  "Each item gets its own value": workflows.itemsMatchTheirList,
  "A skipped task never runs": workflows.conditionsDecide,
  "No wait ends early": workflows.waitsAreKept,
  "What was set up is cleaned up": workflows.cleanUpsRun,
  "Careless code fails its own task": code.misdeedsArePinned,
  "Code that will not stop is ended": code.codeIsEnded,
  "Newer definitions stay": code.definitionsGoForward,
  "A frozen process blocks nobody": outside.locksAreFreed,
  "No limit is exceeded": limitsHold,
  "No remote job starts twice": once.remoteJobsStartOnce,
  "Trips are stored once": outside.tripsAreStoredOnce,
  "No orphan process lives on": outside.noOrphans,
  "No process ends badly": outside.noCrashes,
  "Every final failure and missed deadline is told": outside.everythingIsTold,
  "No secret shows anywhere": outside.noSecretShows,
} satisfies Record<string, (evidence: Evidence) => Iterable<string>>;

export type Guarantee = keyof typeof GUARANTEES;

const EXAMPLES_SHOWN = 5;

/** Prints a verdict on each guarantee. */
export function check(evidence: Evidence): { violations: number; broken: string[] } {
  const verdict = { violations: 0, broken: [] as string[] };
  for (const [guarantee, find] of Object.entries(GUARANTEES)) {
    const violations = [...find(evidence)];
    verdict.violations += violations.length;
    if (violations.length > 0) verdict.broken.push(guarantee);
    console.log(
      violations.length === 0 ? `  held    ${guarantee}` : `  BROKEN  ${guarantee} (${violations.length})`,
    );
    for (const violation of violations.slice(0, EXAMPLES_SHOWN)) console.log(`            ${violation}`);
  }
  return verdict;
}
