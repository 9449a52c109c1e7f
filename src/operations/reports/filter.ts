import { type Actor, authorize } from "../../model/permissions.ts";
import { namesIn, parseTopic } from "../../model/grammar/topics.ts";
import { PARTITION_SCOPE, TOPIC_SCOPES } from "../../model/subscription.ts";
import type { Catalog } from "../../model/catalog.ts";
import { NO_TEAM } from "../../reports/board.ts";
import { EVERYTHING, labelOf, type ReportScope, scopeOfTopics } from "../../model/report-scope.ts";
import { untallyChangedRuns } from "../../reports/tallies.ts";
import type { Services } from "../../services.ts";
import { findMatching, setsMeant, findKey } from "../../model/grammar/names.ts";
import { partitionWord } from "../../model/partition.ts";

/** Each of these narrows a board, digest or report further, by a name or a pattern. */
export interface Filter extends Partial<Record<(typeof TOPIC_SCOPES)[number], string | undefined>> {
  /** In place of those: topics as in a subscription, any of which may cover a run. */
  anyOf?: string[] | undefined;
}

export function teamsOf(catalog: Catalog): string[] {
  return [...new Set([...catalog.pipelines.values()].map(({ team }) => team ?? NO_TEAM))].sort();
}

export function keysOf(catalog: Catalog): string[] {
  return setsMeant(catalog).flatMap((set) => catalog.partitionsOf(set).map(({ key }) => key));
}

function keysNamed(catalog: Catalog, typed: string): Set<string> {
  if (!typed.includes("*")) return new Set([findKey(catalog, typed)]);
  return findMatching(typed, keysOf(catalog), partitionWord());
}

function scopeOf(catalog: Catalog, filter: Filter): ReportScope {
  const topics = filter.anyOf?.map((typed) => parseTopic(catalog, typed));
  if (topics) return scopeOfTopics(catalog, topics);
  const typedKey = filter[PARTITION_SCOPE];
  const keys = typedKey ? keysNamed(catalog, typedKey) : undefined;
  const found = {
    pipeline: filter.pipeline
      ? findMatching(filter.pipeline, catalog.pipelines.keys(), "pipeline")
      : undefined,
    team: filter.team ? findMatching(filter.team, teamsOf(catalog), "team") : undefined,
    tag: filter.tag ? findMatching(filter.tag, namesIn(catalog, "tag"), "tag") : undefined,
    [PARTITION_SCOPE]: keys,
  };
  const labels = TOPIC_SCOPES.flatMap((scope) => {
    const names = found[scope];
    return names ? labelOf({ scope, target: names.size === 1 ? [...names][0]! : filter[scope]! }) : [];
  });
  if (labels.length === 0) return EVERYTHING;
  const label = labels.join(" ");
  const chosen = [...catalog.pipelines.values()].filter(
    ({ name, team = NO_TEAM, tags = [] }) =>
      (found.pipeline?.has(name) ?? true) &&
      (found.team?.has(team) ?? true) &&
      (!found.tag || tags.some((tag) => found.tag!.has(tag))),
  );
  const coversAlert: ReportScope["coversAlert"] = ({ team }) =>
    !found.pipeline && !found.tag && !!found.team?.has(team ?? NO_TEAM);
  if (!keys) return { ...EVERYTHING, label, pipelines: new Set(chosen.map(({ name }) => name)), coversAlert };
  const sets = setsMeant(catalog);
  const keyed = chosen.filter(({ partitions = "" }) => sets.includes(partitions)).map(({ name }) => name);
  return { label, pipelines: new Set(), keys, keyedPipelines: new Set(keyed) };
}

/** Checks the right to read, brings the tallies up to date and resolves the filter. */
export async function beginReading(
  services: Services,
  actor: Actor,
  filter: Filter,
): Promise<{ catalog: Catalog; scope: ReportScope }> {
  authorize(services.project.settings, actor, { kind: "read" });
  const [catalog] = await Promise.all([services.engine.catalog(), untallyChangedRuns(services.db)]);
  return { catalog, scope: scopeOf(catalog, filter) };
}
