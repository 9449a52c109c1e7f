import { isJsonObject } from "../../model/json.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { ReportProblem } from "../source.ts";
import { orderByParents } from "./graph.ts";

/** The events that each good run sends at once. A condition, a list or an id may end a loop, and a wait slows it. */
function alwaysSent({ tasks }: Pipeline): string[] {
  if (tasks.some(({ when, job }) => when !== undefined || job.type === "wait")) return [];
  return tasks.flatMap(({ job: { type, settings }, forEach, if: condition }) => {
    if (type !== "emit" || forEach !== undefined || condition === "failure") return [];
    return isJsonObject(settings) && settings.id === undefined ? (settings.event as string) : [];
  });
}

/** Warns of pipelines that start each other for ever. `reportOf` gives nothing for another project's. */
export function checkEventLoops(
  pipelines: Pipeline[],
  reportOf: (name: string) => ReportProblem | undefined,
): void {
  const senders = new Map<string, string[]>();
  for (const pipeline of pipelines)
    for (const event of alwaysSent(pipeline))
      senders.set(event, [...(senders.get(event) ?? []), pipeline.name]);
  if (senders.size === 0) return;
  const starters = pipelines.map(
    ({ name, on }) => [name, on.flatMap((event) => senders.get(event) ?? [])] as const,
  );
  for (const cycle of orderByParents(new Map(starters)).cycles) {
    const message = `Each run would start another, without end: ${cycle.toReversed().join(" → ")}. Give an "emit" task a "when" or an "id".`;
    cycle.map(reportOf).find(Boolean)?.(["on"], message, "warning");
  }
}
