import { upgradeTo } from "../../model/runs/new-run.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Change } from "../../model/change.ts";
import { idsOf, pipelinesOf, type Run } from "../../model/run.ts";
import { successesSince } from "../../scheduler/tables/runs/alerting.ts";
import { parentRunsOf } from "../../scheduler/tables/runs/waiting.ts";
import { failuresToRedo, markRedone } from "../tables/incidents/members.ts";
import type { AlertWork } from "../work.ts";
import { subjectOf } from "./subjects.ts";

/** By the newest definition on both sides, since the fix may well have changed it. */
function ownSubjectOf(catalog: Catalog, run: Run): unknown {
  const pipeline = catalog.pipelines.get(run.pipeline);
  if (!pipeline) return run.params;
  const { params } = upgradeTo(pipeline, run);
  return subjectOf(catalog, run) ?? Object.keys(pipeline.params).map((name) => params[name] ?? null);
}

/** What each run is about: its partition, its `subject` or parameters, and what the run that it followed was about. */
async function subjectsOf(work: AlertWork, runs: Run[]): Promise<Map<number, string>> {
  const followers = runs.filter((run) => run.idempotencyKey?.startsWith("after:"));
  const parents = followers.length === 0 ? [] : await parentRunsOf(work.tx, idsOf(followers));
  const above = parents.length > 0 ? await subjectsOf(work, parents) : undefined;
  const inherited = new Map(parents.map((parent) => [parent.childId, above!.get(parent.id)]));
  return new Map(
    runs.map((run) => {
      const own = JSON.stringify([run.pipeline, run.partition, ownSubjectOf(work.catalog, run)]);
      return [run.id, own + (inherited.get(run.id) ?? "")];
    }),
  );
}

function cameAfter(success: Run, failure: Run): boolean {
  const lead = Number(success.finishedAt) - Number(failure.finishedAt ?? failure.startedAt);
  return lead > 0 || (lead === 0 && success.id > failure.id);
}

/**
 * Notes which failed ad hoc runs of open incidents have been made good by a later success of the same thing. It starts
 * from the runs that have just ended, so that an incident which stays open costs no search through history.
 */
export async function noteRedone(work: AlertWork, runChanges: Change[]): Promise<void> {
  const { tx, now } = work;
  const succeeded = runChanges.filter(({ state }) => state === "succeeded");
  const failed = runChanges.filter(({ state }) => state === "failed");
  if (succeeded.length + failed.length === 0) return;
  const failures = await failuresToRedo(tx, pipelinesOf([...succeeded, ...failed]));
  if (failures.length === 0) return;
  // A failure may be read after the success that made it good, so a new one also searches the runs since.
  const justFailed = new Set(failed.map(({ runId }) => runId));
  const oldest = new Map<string, number>();
  for (const { id, pipeline } of failures) {
    if (justFailed.has(id)) oldest.set(pipeline, Math.min(id, oldest.get(pipeline) ?? id));
  }
  const troubled = new Set(pipelinesOf(failures));
  const justSucceeded = succeeded.filter(({ pipeline }) => troubled.has(pipeline)).map(({ runId }) => runId);
  const successes = await successesSince(tx, justSucceeded, oldest);
  const subjects = await subjectsOf(work, [...failures, ...successes]);
  const latest = new Map(successes.map((run) => [subjects.get(run.id), run]));
  const redone = failures.filter((failure) => {
    const success = latest.get(subjects.get(failure.id));
    return success && cameAfter(success, failure);
  });
  if (redone.length > 0) await markRedone(tx, idsOf(redone), now);
}
