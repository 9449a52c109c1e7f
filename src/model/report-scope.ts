import { type Catalog, setsInUse, type World } from "./catalog.ts";
import type { PipelinePartition } from "./run.ts";
import { type AlertSubject, alertSubjectOf, topicCovers, topicText, type Topic } from "./subscription.ts";

/** Which runs a board, digest or report is about. */
export interface ReportScope {
  /** The words that ask for it. Null when it covers everything. */
  label: string | null;
  /** Covered with all their partitions. Null: every pipeline. */
  pipelines: ReadonlySet<string> | null;
  /** Partitions that are covered besides, in `keyedPipelines`. */
  keys: ReadonlySet<string>;
  keyedPipelines: ReadonlySet<string>;
  /** Whether it covers an outside alert that touches none of those runs. */
  coversAlert?: (alert: AlertSubject) => boolean;
}

export const EVERYTHING: ReportScope = {
  label: null,
  pipelines: null,
  keys: new Set(),
  keyedPipelines: new Set(),
};

export function coversPipeline(scope: ReportScope, pipeline: string): boolean {
  return scope.pipelines?.has(pipeline) ?? true;
}

export function covers(scope: ReportScope, pipeline: string, partition: string): boolean {
  if (coversPipeline(scope, pipeline)) return true;
  return scope.keys.has(partition) && scope.keyedPipelines.has(pipeline);
}

export function* partitionsIn(
  world: World,
  scope: ReportScope,
): Iterable<PipelinePartition & { retiredAt: Date | null }> {
  for (const { name: pipeline, partitions: set } of world.pipelines.values()) {
    const partitions = set ? world.partitionsOf(set) : [{ key: "", retiredAt: null }];
    for (const { key: partition, retiredAt } of partitions) {
      if (covers(scope, pipeline, partition)) yield { pipeline, partition, retiredAt };
    }
  }
}

/** As it would be typed after a command. */
export function labelOf(topic: Topic): string {
  return /\s/.test(topic.target) ? `"${topicText(topic)}"` : topicText(topic);
}

/** Whatever any of the topics covers. */
export function scopeOfTopics(catalog: Catalog, topics: Topic[]): ReportScope {
  const isCovered = (pipeline: string, partition: string): boolean => {
    const subject = alertSubjectOf(catalog, { pipeline, partition });
    return topics.some((topic) => topicCovers(topic, subject));
  };
  const pipelines = [...catalog.pipelines.values()];
  const keys = setsInUse(catalog).flatMap((set) => catalog.partitionsOf(set).map(({ key }) => key));
  const covered = pipelines.filter(({ name }) => isCovered(name, "")).map(({ name }) => name);
  return {
    label: topics.some((topic) => topicText(topic) === "*") ? null : topics.map(labelOf).join(" or "),
    pipelines: covered.length === pipelines.length ? null : new Set(covered),
    keys: new Set(keys.filter((key) => isCovered("", key))),
    keyedPipelines: new Set(pipelines.filter(({ partitions }) => partitions).map(({ name }) => name)),
    coversAlert: (alert) => topics.some((topic) => topicCovers(topic, alert)),
  };
}

/** The runs dated one day, or those whose slot or trigger lies in `[from, until)`. Runs are counted by the half hour. */
export type Span = { date: string } | { from: Date; until: Date };
