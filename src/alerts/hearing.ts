import {
  currentDeadlines,
  isThreatened,
  type IncidentDeadline,
  type IncidentDetail,
  type News,
} from "../model/incident.ts";
import type { Mute } from "../model/subscription.ts";
import { deadlinesFor, transportOf, type Concern, type Listener } from "./audience.ts";
import type { Told } from "./ledger.ts";
import { causeMutedUntil, silencedUntil } from "./silence.ts";

/** What one review of an incident has to tell. */
export interface Bulletin {
  detail: IncidentDetail;
  news: News[];
  threats: IncidentDeadline[];
  escalatedTo: string[];
  mutes: Mute[];
  /** Nobody has been told of the incident yet. */
  first: boolean;
}

export interface Hearing {
  heard: News[];
  /** Their entry in the ledger from now on. Undefined while they are to get no message at all. */
  told: Told | undefined;
  /** When a mute of theirs ends. */
  wakeAt: Date | undefined;
}

/** The deadlines to warn of. A failed pipeline's own are left out: the failure has said enough. */
export function threatsIn(detail: IncidentDetail): IncidentDeadline[] {
  return currentDeadlines(detail).filter(
    (deadline) => isThreatened(deadline) && (detail.kind === "late" || deadline.pipeline !== detail.pipeline),
  );
}

/** A channel cares about them all, and anyone else about their own. */
function threatsTo(recipient: string, concerns: Concern[], threats: IncidentDeadline[]): IncidentDeadline[] {
  if (transportOf(recipient) === "channel") return threats;
  const timed = concerns.filter(({ role }) => role === "at-risk" || role === "missed");
  return deadlinesFor(timed, threats);
}

/** A channel follows the whole story. A person is disturbed again only by what is new to them and bad. */
function isNewsTo(recipient: string, listener: Listener | undefined, news: News): boolean {
  const transport = transportOf(recipient);
  if (news.kind === "escalated") return transport === "channel" || news.to.includes(recipient);
  if (transport === "channel") return true;
  if (news.kind === "resolved") return transport !== "direct";
  const roles = listener?.concerns.map(({ role }) => role) ?? [];
  if (news.kind !== "missed")
    return news.kind !== "rerun-failed" && roles.includes(news.kind === "reopened" ? "held" : "cause");
  const late = new Set(news.deadlines.map(({ pipeline }) => pipeline));
  return listener?.concerns.some(({ role, pipeline }) => role === "missed" && late.has(pipeline)) ?? false;
}

/** What one recipient hears of a bulletin, given their mutes and what they have heard before. */
export function hearingOf(
  bulletin: Bulletin,
  to: string,
  listener: Listener | undefined,
  earlier: Told | undefined,
): Hearing {
  const { detail, news, threats, mutes } = bulletin;
  const escalated = bulletin.escalatedTo.includes(to);
  const concerns: Concern[] = listener?.concerns ?? [
    { ...detail, partition: detail.run?.partition ?? "", role: "cause" },
  ];
  // One warning each, however many deadlines come to be at risk one after another.
  const unwarned = earlier?.warned ? [] : threatsTo(to, concerns, threats);
  const silenced = escalated ? undefined : silencedUntil(to, concerns, detail, mutes, unwarned.length > 0);
  // A dependant's deadline can get through a mute that is still on.
  const muted =
    silenced ?? (earlier?.silenced && !escalated ? causeMutedUntil(to, detail, mutes) : undefined);
  const wakeAt = detail.resolvedAt ? undefined : muted;

  const heard = silenced ? [] : news.filter((item) => isNewsTo(to, listener, item));
  const atRisk = silenced ? [] : unwarned.filter(({ state }) => state === "open");
  if (atRisk.length > 0) heard.push({ kind: "at-risk", deadlines: atRisk });
  const isOldStory = detail.resolvedAt && !bulletin.first && !heard.some((item) => "deadlines" in item);
  if (!earlier && (silenced || isOldStory)) return { heard, told: undefined, wakeAt };

  if (earlier?.silenced && !muted && !detail.resolvedAt && !escalated) heard.unshift({ kind: "unmuted" });
  const told: Told = {
    why: earlier ? earlier.why : escalated ? "nobody had acknowledged it" : listener?.why,
  };
  if (muted) told.silenced = true;
  if (earlier?.warned || (!silenced && unwarned.length > 0)) told.warned = true;
  return { heard, told, wakeAt };
}
