import type { Rows } from "./rows.ts";
import { matchesPattern } from "./text/pattern.ts";
import { partitionWord } from "./partition.ts";
import { isLabelKind, LABEL_KINDS, type Labelled, labelsOf } from "./labels.ts";
import type { OutsideAlert } from "./outside-alert.ts";

export const ALERT_KINDS = ["failure", "sla", "success", "digest"] as const;
export type AlertKind = (typeof ALERT_KINDS)[number];
export const DEFAULT_ALERT_KINDS: AlertKind[] = ["failure", "sla"];

/** How a topic about partitions is stored. Show it to people with `scopeWord`. */
export const PARTITION_SCOPE = "market";
export const TOPIC_SCOPES = ["pipeline", ...LABEL_KINDS, PARTITION_SCOPE] as const;
/** These cover outside alerts only: by name, and by a label written as `severity=critical`. */
export const ALERT_SCOPES = ["alert", "label"] as const;

export const isAlertScope = (word: string | undefined): word is (typeof ALERT_SCOPES)[number] =>
  ALERT_SCOPES.some((scope) => scope === word);

export const scopeWord = (scope: Mute["scope"]): string =>
  scope === PARTITION_SCOPE ? partitionWord() : scope;

/** Which runs someone means. The target is a pattern, so it also covers what is added later. */
export interface Topic {
  scope: (typeof TOPIC_SCOPES | typeof ALERT_SCOPES)[number];
  target: string;
}

export interface Subscription extends Omit<Rows["subscriptions"], "createdAt" | "digestAddedAt"> {
  /** A Slack user or channel. */
  recipient: string;
  kinds: AlertKind[];
  /** The subscriber's zone, for the digest. Null: the project's. */
  timezone: string | null;
}

export const EVERYONE = "everyone";

export interface Mute extends Omit<Rows["mutes"], "recipient"> {
  /** A Slack user or channel, or `EVERYONE`. */
  recipient: string;
}

/** A mute as it is shown to someone. */
export interface ListedMute extends Mute {
  /** False if that takes a right which they lack. */
  mayEnd?: boolean;
}

export interface AlertSubject extends Labelled {
  pipeline: string;
  partition: string;
  /** In place of a pipeline. */
  alert?: Pick<OutsideAlert, "name" | "labels" | "holds"> | null | undefined;
}

export function alertSubjectOf(
  { pipelines }: { pipelines: ReadonlyMap<string, Labelled> },
  { pipeline, partition }: AlertSubject,
): AlertSubject {
  const { team, tags } = pipelines.get(pipeline) ?? {};
  return { pipeline, partition, team, tags };
}

export function topicCovers({ scope, target }: Topic, subject: AlertSubject): boolean {
  if (isLabelKind(scope)) return labelsOf(subject, scope).some((label) => matchesPattern(target, label));
  const { pipeline, partition, alert } = subject;
  if (scope === "label")
    return Object.entries(alert?.labels ?? {}).some((pair) => matchesPattern(target, pair.join("=")));
  const name = { pipeline: alert?.name ?? pipeline, alert: alert?.name, [PARTITION_SCOPE]: partition }[scope];
  return !!name && matchesPattern(target, name);
}

/** As people type it: `ingest-*`, `team:ml` or `partition:eu`. */
export function topicText({ scope, target }: Pick<Mute, "scope" | "target">): string {
  return scope === "pipeline" ? target : `${scopeWord(scope)}:${target}`;
}

/** As it reads in a sentence. */
export function topicLabel({ scope, target }: Pick<Mute, "scope" | "target">): string {
  if (target === "*") return `all ${scopeWord(scope)}s`;
  return scope === "pipeline" ? target : `${scopeWord(scope)} ${target}`;
}

export function isChannelId(id: string): boolean {
  return /^[CG][A-Z0-9]+$/.test(id);
}

/** A topic with what it covers today. */
export interface Coverage {
  /** Pipelines, or a partition topic's keys. */
  matches: string[];
  /** What was probably meant, when nothing matches. */
  suggestion: Topic | undefined;
  hasSla: boolean;
}
