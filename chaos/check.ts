import { limitsHold } from "./checks/limits.ts";
import * as once from "./checks/once.ts";
import { runsFollowParents, tasksFollowParents } from "./checks/order.ts";
import * as outside from "./checks/outside.ts";
import type { Evidence } from "./evidence.ts";

type Check = (evidence: Evidence) => Iterable<string> | AsyncIterable<string>;

const GUARANTEES: Record<string, Check> = {
  "Every accepted trigger ends exactly once": once.triggersEndOnce,
  "Every due slot ends exactly once": once.slotsEndOnce,
  "A success is the result of the last attempt": once.resultsAreReal,
  "Only a struck worker loses attempts": once.attemptsAreNotWasted,
  "A worker that lost its lease writes nothing": once.lostLeasesWriteNothing,
  "No task starts before its parents": tasksFollowParents,
  "No run starts before its parents": runsFollowParents,
  "No limit is exceeded": limitsHold,
  "No remote job starts twice": once.remoteJobsStartOnce,
  "Trips are stored once": outside.tripsAreStoredOnce,
  "No orphan process lives on": outside.noOrphans,
  "No process ends by itself": outside.noCrashes,
  "Every final failure and missed deadline is told": outside.everythingIsTold,
  "No secret shows anywhere": outside.noSecretShows,
};

const EXAMPLES_SHOWN = 5;

export async function violationsOf(found: Iterable<string> | AsyncIterable<string>): Promise<string[]> {
  const violations: string[] = [];
  for await (const violation of found) violations.push(violation);
  return violations;
}

/** Prints a verdict on each guarantee, and counts the violations. */
export async function check(evidence: Evidence): Promise<number> {
  let total = 0;
  for (const [guarantee, find] of Object.entries(GUARANTEES)) {
    const violations = await violationsOf(find(evidence));
    total += violations.length;
    console.log(
      violations.length === 0 ? `  held    ${guarantee}` : `  BROKEN  ${guarantee} (${violations.length})`,
    );
    for (const violation of violations.slice(0, EXAMPLES_SHOWN)) console.log(`            ${violation}`);
  }
  return total;
}
