import type { Catalog } from "./catalog.ts";
import { isJsonObject, type Json } from "./json.ts";
import type { Pipeline, TaskDefinition } from "./pipeline.ts";
import type { Rows } from "./rows.ts";
import { WAIT_JOB } from "./runs/wait.ts";
import { matchesPattern } from "./text/pattern.ts";
import { some } from "./text/words.ts";

export const HOLD_KINDS = ["pool", "connection", "pipeline"] as const;

/** While an outside alert fires, nothing new starts on its targets. Unlike a pause, it skips no slot and waives no deadline. */
export type Hold = Rows["holds"];

/** The limit that held work is parked on. */
export function holdKey(incidentId: number): string {
  return `hold:${incidentId}`;
}

function connectionsOf({ job: { type, settings } }: TaskDefinition): Json[] {
  if (!isJsonObject(settings)) return [];
  // A wait keeps the settings of what it checks one level down.
  const places = type === WAIT_JOB ? Object.values(settings) : [settings];
  return places.flatMap((place) => (isJsonObject(place) ? [place.connection ?? null] : []));
}

/**
 * Without a task: whether the targets cover the pipeline as a whole. Its former names count too, since the team that
 * renames it does not write the alert rules.
 */
export function targetsCover(
  targets: string[],
  { name: present, formerly = [] }: Pick<Pipeline, "name" | "formerly">,
  task?: TaskDefinition,
): boolean {
  return targets.some((target) => {
    const [kind, name = ""] = target.split(":");
    if (kind === "pipeline") return [present, ...formerly].some((each) => matchesPattern(name, each));
    return !!task && (kind === "pool" ? task.pool === name : connectionsOf(task).includes(name));
  });
}

export function holdOn(
  { holds, pipelines }: Pick<Catalog, "holds" | "pipelines">,
  name: string,
  task?: TaskDefinition,
): Hold | undefined {
  return holds.find(({ targets }) => targetsCover(targets, pipelines.get(name) ?? { name }, task));
}

/** The first hold that any of the pipeline's tasks would meet. */
export function holdWithin(holds: Hold[], pipeline: Pipeline): Hold | undefined {
  return holds.find(({ targets }) => pipeline.tasks.some((task) => targetsCover(targets, pipeline, task)));
}

/** "the pool warehouse and ingest-*" */
export function targetsText(targets: string[]): string {
  return some(targets.map((target) => target.replace(/^pipeline:/, "").replace(/^(\w+):/, "the $1 ")));
}
