import { matchesPattern } from "./pattern.ts";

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
