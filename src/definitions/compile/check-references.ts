import type { Pipeline } from "../../model/pipeline.ts";
import type { Settings } from "../../model/settings.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { JobTypes } from "./compile-job.ts";
import { isMapping, type ReportProblem } from "../source.ts";

/** Checks the pools and connections that a pipeline's tasks name. */
export function checkReferences(
  pipeline: Pipeline,
  settings: Settings,
  jobTypes: JobTypes,
  report: ReportProblem,
): void {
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

    const types = Object.keys(jobTypes.get(job.type)?.connections ?? {});
    const wanted = isMapping(job.settings) ? job.settings.connection : undefined;
    if (types.length === 0 || typeof wanted !== "string" || wanted.includes("{{")) continue;
    const path = ["tasks", name, job.type, "connection"];
    const type = Object.hasOwn(settings.connections, wanted) ? settings.connections[wanted]?.type : undefined;
    if (type === undefined) {
      report(
        path,
        `signalbox.yml has no connection "${wanted}".${didYouMean(wanted, Object.keys(settings.connections))}`,
      );
    } else if (!types.includes(type)) {
      report(path, `"${wanted}" has the type ${type}, but this job needs ${types.join(" or ")}.`);
    }
  }
}
