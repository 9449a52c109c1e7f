import { authorize } from "../../model/permissions.ts";
import { isDate } from "../../model/calendar/dates.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import { loadBackfill } from "../../scheduler/planner/backfill.ts";
import { isSlotted } from "../../model/schedules/schedule-of.ts";
import type { Services } from "../../services.ts";
import { type CascadeRequest, type RerunResult, runCascade } from "./cascade.ts";
import { findActivePartitionOf, findPipeline } from "../../model/grammar/names.ts";

export interface BackfillRequest extends CascadeRequest {
  pipeline: string;
  /** Dates, inclusive. */
  from: string;
  to: string;
  /** Default: every active key. */
  partition?: string | undefined;
}

/** A rerun over a range of dates, at low priority, that also creates the runs which do not exist. */
export function backfill(services: Services, actor: Actor, request: BackfillRequest): Promise<RerunResult> {
  const { from, to } = request;
  const subject = JSON.stringify([request.pipeline, from, to, request.partition]).toLowerCase();
  return runCascade(services, actor, { origin: "backfill", subject }, request, async (sql, catalog) => {
    const pipeline = findPipeline(catalog, request.pipeline);
    authorize(services.project.settings, actor, { kind: "run", pipeline });
    const notDate = [from, to].find((date) => !isDate(date));
    if (notDate !== undefined) throw new Refusal("invalid", `"${notDate}" is not a date such as 2027-03-05.`);
    if (from > to) throw new Refusal("invalid", `The range ends (${to}) before it begins (${from}).`);
    if (!isSlotted(pipeline, catalog.pipelines)) {
      throw new Refusal(
        "invalid",
        `${pipeline.name} has no schedule, so it has no dates to fill. Trigger it instead.`,
      );
    }
    const partition = request.partition ? findActivePartitionOf(catalog, pipeline, request.partition) : "";
    const exclude = request.exclude?.map((name) => findPipeline(catalog, name).name);
    const asked = await loadBackfill(
      sql,
      catalog,
      services.clock.now(),
      { pipeline, partition, from, to },
      { ...request, exclude },
    );
    if (asked.targets.length > 0) return asked;
    throw new Refusal("invalid", `${pipeline.name} has no slot from ${from} to ${to} whose time has come.`);
  });
}
