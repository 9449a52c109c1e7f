// Which failures an outside alert explains: those of tasks that use what it holds.
import type { Catalog } from "../../model/catalog.ts";
import { targetsCover } from "../../model/hold.ts";
import { graphOf } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import { explainingIncidents } from "../tables/incidents/outside.ts";
import { addMembers, failuresSince, type Failure, type Member } from "../tables/incidents/members.ts";
import type { AlertWork } from "../work.ts";

function uses(
  catalog: Catalog,
  targets: string[],
  failure: Pick<Run, "pipeline"> & Pick<Failure, "task">,
): boolean {
  const pipeline = catalog.pipelines.get(failure.pipeline);
  const task = pipeline && graphOf(pipeline).tasks.get(failure.task ?? "");
  return targetsCover(targets, pipeline ?? { name: failure.pipeline }, task);
}

/** Gives a failure's incident, if its task began before an alert over it had cleared. */
export async function explainerOf({
  tx,
  catalog,
}: AlertWork): Promise<(failure: Failure) => number | undefined> {
  const incidents = await explainingIncidents(tx);
  return (failure) =>
    incidents.find(
      ({ alert }) =>
        (alert.status !== "cleared" || +(failure.taskStartedAt ?? Infinity) < alert.clearsAt!) &&
        uses(catalog, alert.holds, failure),
    )?.id;
}

/** They keep the incidents that they have opened, and join this one too, so that its one rerun covers them. */
export async function takeEarlierFailures(
  { tx, catalog, now }: AlertWork,
  incidentId: number,
  targets: string[],
  since: Date,
): Promise<void> {
  const failures = (await failuresSince(tx, since)).filter((failure) => uses(catalog, targets, failure));
  await addMembers(
    tx,
    failures.map((run): Member => ({ incidentId, role: "cause", run })),
    now,
  );
}
