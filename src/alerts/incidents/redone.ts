import { upgradeTo } from "../../model/new-run.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Change } from "../../model/change.ts";
import type { Run } from "../../model/run.ts";
import type { AlertWork } from "./incident-store.ts";
import { subjectOf } from "./subjects.ts";

type Ended = Pick<Change, "runId" | "pipeline">;

/** How far a failure that is read late looks for successes that were read before it. */
const RECENT_SUCCESSES = 1000;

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
  const parents =
    followers.length === 0
      ? []
      : await work.tx.query<Run & { childId: number }>(
          "select child_id, runs.* from edges join runs on id = parent_id where child_id = any ($1)",
          [followers.map((run) => run.id)],
        );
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
export async function noteRedone(work: AlertWork, succeeded: Ended[], failed: Ended[]): Promise<void> {
  const { tx, now } = work;
  if (succeeded.length + failed.length === 0) return;
  const failures = await tx.query<Run>(
    `select runs.* from incidents join incident_runs on incident_id = incidents.id join runs on runs.id = run_id
     where incidents.pipeline = any ($1) and resolved_at is null and kind = 'failure' and role = 'cause' and not redone
       and slot is null and state not in ('succeeded', 'skipped')`,
    [[...new Set([...succeeded, ...failed].map(({ pipeline }) => pipeline))]],
  );
  if (failures.length === 0) return;
  const justFailed = new Set(failed.map(({ runId }) => runId));
  const oldest = new Map<string, number>();
  for (const { id, pipeline } of failures) {
    if (justFailed.has(id)) oldest.set(pipeline, Math.min(id, oldest.get(pipeline) ?? id));
  }
  const troubled = new Set(failures.map(({ pipeline }) => pipeline));
  const successes = await tx.query<Run>(
    `select * from runs where state = 'succeeded' and id = any ($1::bigint[] || array(
       select next.id from unnest($2::text[], $3::bigint[]) as failure (pipeline, id), lateral (
         select id from runs where pipeline = failure.pipeline and id > failure.id
         order by id limit ${RECENT_SUCCESSES}) next))
     order by finished_at, id`,
    [
      succeeded.filter(({ pipeline }) => troubled.has(pipeline)).map(({ runId }) => runId),
      [...oldest.keys()],
      [...oldest.values()],
    ],
  );
  const subjects = await subjectsOf(work, [...failures, ...successes]);
  const latest = new Map(successes.map((run) => [subjects.get(run.id), run]));
  const redone = failures.filter((failure) => {
    const success = latest.get(subjects.get(failure.id));
    return success && cameAfter(success, failure);
  });
  if (redone.length === 0) return;
  await tx.query(
    `with noted as (
       update incident_runs set redone = true where run_id = any ($1) and role = 'cause' returning incident_id)
     update incidents set review_at = $2 where id in (select incident_id from noted)`,
    [redone.map((run) => run.id), now],
  );
}
