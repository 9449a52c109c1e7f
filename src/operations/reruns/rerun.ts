import { authorize } from "../../model/permissions.ts";
import { lacksParams, isFinalRun, isUnstarted, type Run } from "../../model/run.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { type Actor, actorKey } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import type { Services } from "../../services.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type CascadeRequest, kindOf, type RerunResult, runCascade } from "./cascade.ts";
import { findName } from "../../model/grammar/names.ts";
import { noSuchRun } from "../runs/runs.ts";

export interface RerunRequest extends CascadeRequest {
  runIds: number[];
  /** This task and those below it. Default: those that did not succeed, or all of a run that did. */
  fromTask?: string | undefined;
  /** The generation that the person was looking at. If the run has moved on, someone has rerun it already. */
  generation?: number | undefined;
}

/** The runs of the same request by the same caller, while it is still under way: a double click, or a retried call. */
async function sameUnderWay(
  sql: Sql,
  actor: Actor,
  request: RerunRequest,
  runs: Run[],
): Promise<Run[] | undefined> {
  const groupId = runs[0]?.groupId;
  if (
    !runs.every(
      (run) => run.origin === "rerun" && run.groupId === groupId && !run.held && !isFinalRun(run.state),
    )
  )
    return undefined;
  const [same] = await sql.query<{ runIds: number[] }>(
    "select run_ids from reruns where id = $1 and kind = $2 and requested_by = $3",
    [groupId, kindOf("rerun", request), actorKey(actor)],
  );
  return same && loadRuns(sql, same.runIds);
}

/** A run that is held has not started, so rerunning it releases it. */
export function rerun(services: Services, actor: Actor, request: RerunRequest): Promise<RerunResult> {
  const subject = [...new Set(request.runIds)].sort((a, b) => a - b).join();
  return runCascade(services, actor, { origin: "rerun", subject }, request, async (sql, catalog) => {
    const runs = await loadRuns(sql, request.runIds);
    const found = new Set(runs.map((run) => run.id));
    const missing = request.runIds.find((id) => !found.has(id));
    if (missing !== undefined) throw noSuchRun(missing);
    if (runs.length === 0) throw new Refusal("invalid", "Name a run to rerun.");
    let fromTask: string | undefined;
    for (const run of new Map(runs.map((one) => [one.pipeline, one])).values()) {
      const pipeline =
        catalog.pipelines.get(run.pipeline) ?? (await services.engine.definition(run.version, sql));
      authorize(services.project.settings, actor, { kind: "run", pipeline });
      if (request.fromTask)
        fromTask = findName(
          request.fromTask,
          pipeline.tasks.map(({ name }) => name),
          `task in ${pipeline.name} called`,
        );
    }
    const { generation } = request;
    if (
      generation !== undefined &&
      runs.some((run) => run.generation > generation || run.stopping === "rerun")
    )
      return { repeats: runs };
    const repeats = await sameUnderWay(sql, actor, request, runs);
    if (repeats) return { repeats };

    const targets = runs.filter((run) => run.held || (!isUnstarted(run.state) && !lacksParams(run)));
    if (targets.length > 0)
      return { targets, fromTask: fromTask ? { name: fromTask, runIds: request.runIds } : undefined };
    const [run] = runs as [Run];
    const reason = run.reason ? ` ${run.reason}` : "";
    if (lacksParams(run)) {
      throw new Refusal(
        "conflict",
        `This run of ${run.pipeline} has no usable parameters, so trigger a new one with the right values.${reason}`,
      );
    }
    throw new Refusal(
      "conflict",
      `${run.pipeline} (${run.date}) is ${run.state} and has not started, so there is nothing to rerun. It starts by itself when it can.${reason}`,
    );
  });
}
