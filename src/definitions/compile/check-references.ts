import type { World } from "../../model/catalog.ts";
import type { Dependency, Pipeline } from "../../model/pipeline.ts";
import { isSlotted, parentsOf, ruleProblem } from "../../model/schedules/schedule-of.ts";
import { sampleWorld } from "../trial/sample-world.ts";
import { type ReportProblem, isMapping, within } from "../source.ts";
import { checkEscalation } from "../schemas/escalation-schema.ts";
import { runAsProblem, type Settings } from "../../model/settings.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { innerJob, type JobTypes } from "./compile-job.ts";
import { noSuchConnection } from "../connections.ts";

/** Checks how a pipeline fits its parents, all of which are sound and in `pipelines`. */
export function checkParents(pipeline: Pipeline, pipelines: World["pipelines"], report: ReportProblem): void {
  const slotted = isSlotted(pipeline, pipelines);
  const parents = new Set(parentsOf(pipeline, pipelines));
  pipeline.after.forEach((dependency, index) => {
    const { pipeline: name, offset, last, fresh, partition } = dependency;
    const forSlots = (["since", "only", "timeout", "onFailure"] as const).find((key) => dependency[key]);
    const parent = pipelines.get(name);
    const refuse = (message: string): void => report(["after", index], message);
    const unfit = parent && narrowingProblem(dependency, pipeline, parent);
    if (unfit) {
      refuse(unfit);
    } else if (name === pipeline.name) {
      if (!slotted) refuse('A pipeline with no "schedule" or "period" has no previous run to wait for.');
      else if (offset === 0)
        refuse('It would wait for itself, in a cycle. For its own previous run, add "offset: -1".');
    } else if (!parent) {
      return;
    } else if (
      !partition &&
      parent.partitions &&
      pipeline.partitions &&
      parent.partitions !== pipeline.partitions
    ) {
      refuse(
        `${name} is partitioned by ${parent.partitions} and this by ${pipeline.partitions}, so their keys cannot be matched.`,
      );
    } else if (isSlotted(parent, pipelines)) {
      return;
    } else if (slotted) {
      refuse(`${name} is ad hoc, so it has no run for a period. Give it a "schedule" or "period".`);
    } else if (parents.size > 1) {
      if (index > 0)
        refuse("Several ad hoc parents cannot be joined: nothing says which of their runs belong together.");
    } else if (offset !== 0 || last !== 1 || fresh !== undefined) {
      refuse(`${name} is ad hoc, so "offset", "last" and "fresh" have no meaning.`);
    } else if (forSlots) {
      refuse(`${name} is ad hoc, so "${forSlots}" has no meaning.`);
    } else if (partition && pipeline.partitions && pipeline.partitions !== parent.partitions) {
      refuse(
        `${name} is ad hoc and partitioned by ${parent.partitions}, so nothing says which ${pipeline.partitions} to run for.`,
      );
    } else if (pipeline.partitions && !parent.partitions) {
      refuse(
        `${name} is ad hoc and not partitioned, so nothing says which ${pipeline.partitions} to run for.`,
      );
    }
  });
  if (!slotted) return;

  const world = sampleWorld(pipelines);
  const problem = ruleProblem(pipeline, world.partitionOf(pipeline), world);
  if (problem) report(["after"], problem);
  for (const [name, param] of Object.entries(pipeline.params)) {
    if (param.required && param.default === undefined) {
      report(
        ["params", name],
        'Nobody is there to give it to a scheduled run. Add a "default", or "required: false".',
      );
    }
  }
}

function narrowingProblem(
  { task, partition, since }: Dependency,
  child: Pipeline,
  parent: Pipeline,
): string | undefined {
  const tasks = parent.tasks.map(({ name }) => name);
  if (task !== undefined && !tasks.includes(task))
    return `${parent.name} has no task "${task}".${didYouMean(task, tasks)}`;
  if (partition !== undefined && !parent.partitions)
    return `${parent.name} is not partitioned, so it has no "${partition}".`;
  if (partition !== undefined && parent === child)
    return 'Each key has its own past, so leave "partition" out.';
  if (since && !child.schedule && !child.period)
    return '"since" counts from this pipeline\'s previous slot, so it needs its own "schedule" or "period".';
  return undefined;
}

/** Checks the calendar, pools, users and connections that a pipeline names. */
export function checkReferences(
  pipeline: Pipeline,
  settings: Settings,
  jobTypes: JobTypes,
  report: ReportProblem,
): void {
  checkEscalation(pipeline.alerts.escalate, settings, within(report, "alerts"));
  const calendar = pipeline.schedule?.calendar;
  if (calendar !== undefined && !pipeline.openDays) {
    const hint =
      didYouMean(calendar, Object.keys(settings.calendars)) ||
      ` Add it there: calendars: { ${calendar}: { country: US } }.`;
    report(["schedule", "calendar"], `signalbox.yml has no calendar "${calendar}".${hint}`);
  }
  for (const { name, pool, poolSlots, job } of pipeline.tasks) {
    if (pool !== undefined && !Object.hasOwn(settings.pools, pool)) {
      const hint = didYouMean(pool, Object.keys(settings.pools)) || ` Add it there: pools: { ${pool}: 4 }.`;
      report(["tasks", name, "pool"], `signalbox.yml has no pool "${pool}".${hint}`);
    } else if (pool !== undefined && poolSlots > (settings.pools[pool] ?? 0)) {
      report(
        ["tasks", name, "poolSlots"],
        `It could never start: the pool "${pool}" has only ${settings.pools[pool]} places.`,
      );
    }

    const inner = innerJob(job, jobTypes);
    const user = inner.type === "script" && isMapping(inner.settings) ? inner.settings.user : undefined;
    const refused = typeof user === "string" && runAsProblem(settings, user);
    if (refused) report(["tasks", name, ...new Set([job.type, inner.type]), "user"], refused);
    const types = Object.keys(jobTypes.get(inner.type)?.connections ?? {});
    const wanted = isMapping(inner.settings) ? inner.settings.connection : undefined;
    if (types.length === 0 || typeof wanted !== "string" || wanted.includes("{{")) continue;
    const path = ["tasks", name, ...new Set([job.type, inner.type]), "connection"];
    const type = Object.hasOwn(settings.connections, wanted) ? settings.connections[wanted]?.type : undefined;
    if (type === undefined) {
      report(path, noSuchConnection(settings, wanted));
    } else if (!types.includes(type)) {
      report(path, `"${wanted}" has the type ${type}, but this job needs ${types.join(" or ")}.`);
    }
  }
}
