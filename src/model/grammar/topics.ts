import { type Catalog, setsInUse } from "../catalog.ts";
import { Refusal } from "../errors.ts";
import { matchesPattern } from "../text/pattern.ts";
import type { Pipeline } from "../pipeline.ts";
import {
  ALERT_SCOPES,
  isAlertScope,
  topicCovers,
  type Coverage,
  type Topic,
  PARTITION_SCOPE,
  scopeWord,
  TOPIC_SCOPES,
} from "../subscription.ts";
import { didYouMean, nearest } from "../text/suggest.ts";
import { LONGEST_TARGET, splitTarget } from "./targets.ts";
import { findKeyIn, keyOrPattern } from "./names.ts";
import { type Partition, partitionWord, partitionWords } from "../partition.ts";
import { isLabelKind, LABEL_KINDS, labelsOf } from "../labels.ts";

export const topicPrefixes = (): string[] => [
  "pipeline",
  ...LABEL_KINDS,
  ...ALERT_SCOPES,
  ...partitionWords(),
];

export function scopeOfPrefix(prefix: string): (typeof TOPIC_SCOPES)[number] | undefined {
  if (prefix === "pipeline" || isLabelKind(prefix)) return prefix;
  return partitionWords().includes(prefix) ? PARTITION_SCOPE : undefined;
}

function activePartitions(catalog: Catalog): Partition[] {
  return setsInUse(catalog).flatMap((set) => catalog.partitionsOf(set).filter(({ retiredAt }) => !retiredAt));
}

export function namesIn(catalog: Catalog, scope: Topic["scope"]): string[] {
  if (isAlertScope(scope)) return [];
  const pipelines = [...catalog.pipelines.values()];
  if (scope === "pipeline") return pipelines.map(({ name }) => name).sort();
  if (isLabelKind(scope)) return [...new Set(pipelines.flatMap((each) => labelsOf(each, scope)))].sort();
  return [...new Set(activePartitions(catalog).map(({ key }) => key))].sort();
}

function knownName(catalog: Catalog, scope: Topic["scope"], typed: string): string | undefined {
  if (scope === PARTITION_SCOPE) return keyOrPattern(activePartitions(catalog), typed);
  return namesIn(catalog, scope).find((name) =>
    [typed, typed.replaceAll(" ", "-")].includes(name.toLowerCase()),
  );
}

/** `region:us`. A topic holds a key without its set, so this is refused where it would cover more than was asked for. */
function topicInSet(catalog: Catalog, set: string, typed: string): Topic {
  const target = typed.includes("*") ? typed : findKeyIn(catalog, set, typed);
  const others = setsInUse(catalog).filter(
    (other) => other !== set && catalog.partitionsOf(other).some(({ key }) => matchesPattern(target, key)),
  );
  if (others.length === 0) return { scope: PARTITION_SCOPE, target };
  const also = others.map((other) => `${other}:${target}`).join(" and ");
  throw new Refusal(
    "invalid",
    `A key is followed in every set that has it, so ${set}:${target} would cover ${also} too. Use partition:${target} for all of them, or name the pipelines.`,
  );
}

/** Reads `ingest-*`, `team:ml` or `partition:austin`. A bare name that only a team, tag or partition has means that one. */
export function parseTopic(catalog: Catalog, typed: string): Topic {
  const { prefix, name: rest } = splitTarget(typed.toLowerCase());
  const scope = prefix === undefined || isAlertScope(prefix) ? prefix : scopeOfPrefix(prefix);
  const set = scope ? undefined : setsInUse(catalog).find((one) => one.toLowerCase() === prefix);
  if (prefix !== undefined && !scope && !set) {
    throw new Refusal(
      "invalid",
      `"${prefix}:" is not something to follow: use a pipeline, team:name, tag:name, ${partitionWord()}:name, alert:name or label:key=value.${didYouMean(prefix, topicPrefixes())}`,
    );
  }
  const target = rest.replace(/\*+/g, "*");
  if (!target)
    throw new Refusal(
      "invalid",
      `Name a ${set ?? scopeWord(scope ?? "pipeline")}, or a pattern with * in it.`,
    );
  if (target.length > LONGEST_TARGET)
    throw new Refusal("too_large", `A name or pattern has at most ${LONGEST_TARGET} characters.`);
  if (set) return topicInSet(catalog, set, target);
  if (scope === "label" && !/^[^=]+=./.test(target))
    throw new Refusal("invalid", "Give a label with its value, as in label:severity=critical.");
  if (isAlertScope(scope)) return { scope, target };
  for (const candidate of scope ? [scope] : TOPIC_SCOPES) {
    const name = knownName(catalog, candidate, target);
    if (name) return { scope: candidate, target: name };
  }
  if (!/^[\p{L}\p{N}*_. /&-]+$/u.test(target)) {
    throw new Refusal(
      "invalid",
      `"${target}" is not a name. In a pattern, * stands for anything, as in ingest-*.`,
    );
  }
  return { scope: scope ?? "pipeline", target: ["all", "everything"].includes(target) ? "*" : target };
}

export function pipelinesIn(catalog: Catalog, topic: Topic): Pipeline[] {
  return [...catalog.pipelines.values()].filter(({ name, team, tags, partitions }) =>
    topic.scope === PARTITION_SCOPE
      ? partitions
      : topicCovers(topic, { pipeline: name, team, tags, partition: "" }),
  );
}

export function coverageOf(catalog: Catalog, topic: Topic): Coverage {
  const { scope, target } = topic;
  const pipelines = pipelinesIn(catalog, topic);
  const names = namesIn(catalog, scope);
  const matches =
    scope === PARTITION_SCOPE
      ? names.filter((key) => matchesPattern(target, key))
      : pipelines.map(({ name }) => name).sort();
  const stem = target.replaceAll("*", "");
  const family = !target.includes("*") && names.filter((name) => name.startsWith(target)).length > 1;
  const meant = matches.length > 0 ? undefined : family ? `${target}*` : nearest(stem, names);
  return {
    matches,
    suggestion: meant === undefined ? undefined : { scope, target: meant },
    hasSla: pipelines.some(({ sla, tasks }) => sla ?? tasks.some((task) => task.sla)),
  };
}

/** For commands that act on what exists now, where a topic that matches nothing can only be a mistake. */
export function findTopic(catalog: Catalog, typed: string): Topic {
  const topic = parseTopic(catalog, typed);
  const { matches, suggestion } = coverageOf(catalog, topic);
  if (matches.length > 0 || topic.target === "*" || isAlertScope(topic.scope)) return topic;
  const hint = suggestion ? ` Did you mean "${suggestion.target}"?` : "";
  throw new Refusal("not_found", `No ${scopeWord(topic.scope)} matches "${topic.target}".${hint}`);
}
