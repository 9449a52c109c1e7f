import { matchesPattern } from "./text/pattern.ts";

export const ALERT_KINDS = ["failure", "sla", "success", "digest"] as const;
export type AlertKind = (typeof ALERT_KINDS)[number];
export const DEFAULT_ALERT_KINDS: AlertKind[] = ["failure", "sla"];

/** Which runs someone means. The target is a pattern, so it also covers what is added later. */
export interface Topic {
  scope: "pipeline" | "team" | "market";
  target: string;
}

export interface Subscription extends Topic {
  id: number;
  /** A Slack user or channel. */
  recipient: string;
  kinds: AlertKind[];
  /** The subscriber's zone, for the digest. Null: the project's. */
  timezone: string | null;
}

export const EVERYONE = "everyone";

export interface Mute {
  id: number;
  /** A Slack user or channel, or `EVERYONE`. */
  recipient: string;
  scope: Topic["scope"] | "incident";
  target: string;
  endsAt: Date;
  mutedBy: string;
}

/** A mute as it is shown to someone. */
export interface ListedMute extends Mute {
  /** False if that takes a right which they lack. */
  mayEnd?: boolean;
}

export interface AlertSubject {
  pipeline: string;
  team?: string | null | undefined;
  partition: string;
}

export function topicCovers({ scope, target }: Topic, subject: AlertSubject): boolean {
  const name = scope === "market" ? subject.partition : subject[scope];
  return !!name && matchesPattern(target, name);
}

/** As people type it: `ingest-*`, `team:ml` or `market:acme-austin`. */
export function topicText({ scope, target }: Pick<Mute, "scope" | "target">): string {
  return scope === "pipeline" ? target : `${scope}:${target}`;
}

/** As it reads in a sentence. */
export function topicLabel({ scope, target }: Pick<Mute, "scope" | "target">): string {
  if (target === "*") return `all ${scope}s`;
  return scope === "pipeline" ? target : `${scope} ${target}`;
}

export function isChannelId(id: string): boolean {
  return /^[CG][A-Z0-9]+$/.test(id);
}

/** A topic with what it covers today. */
export interface Coverage {
  /** Pipelines, or for a market its keys. */
  matches: string[];
  /** What was probably meant, when nothing matches. */
  suggestion: Topic | undefined;
  hasSla: boolean;
}
