// What passes from one stage of notifying to the next, and the ledger that is kept from one review to the next.
import type { IncidentDeadline, IncidentDetail, News } from "../../model/incident.ts";
import type { Page } from "../../model/escalation.ts";
import type { Mute } from "../../model/subscription.ts";
import type { Recipient } from "../../model/recipient.ts";
import type { Services } from "../../services.ts";
import type { AlertRoute, Routing, Concern } from "./route.ts";

/** One review of an incident, with what has happened since the last. */
export interface Update extends Routing {
  detail: IncidentDetail;
  ledger: Ledger;
  mutes: Mute[];
  render: Services["render"];
  /** Epoch milliseconds. */
  now: number;
  /** Counts the incident's reviews, so that each reply has a key of its own. */
  sequence: number;
  news: News[];
  /** The addresses that escalation reaches in this review. */
  escalatingTo: string[];
  /** Nobody has been told of the incident yet. */
  first: boolean;
}

export interface Routed {
  recipient: Recipient;
  /** Undefined for one who already has the message but is no longer a recipient, and so gets only edits. */
  route: AlertRoute | undefined;
  earlier: Told | undefined;
  /** The deadlines that they have yet to be warned of. */
  unwarned: IncidentDeadline[];
}

export interface Muted extends Routed {
  mute: Mute | undefined;
  /** For a group: the mutes of people who may be in it, by person. */
  memberMutes: Map<string, Mute>;
  /** For a channel: the same for each owning group that it may mention. */
  ownerMutes: Map<string, Map<string, Mute>>;
}

export interface Notice extends Muted {
  /** What is news to them. */
  news: News[];
  /** Their entry in the ledger from now on. */
  told: Told;
  /** For a channel: whom its message or reply is to ping. */
  pings: string[];
  /** For a channel: whom the mention of each group among those is to leave out. */
  spared?: Told["spared"];
}

/** What one recipient has had of an incident. */
export interface Told {
  why?: string | undefined;
  /** The concern that first routed it to them. They stay recipients for as long as it still would. */
  concern?: Concern | undefined;
  /** They are to be reminded when their mute ends. */
  silenced?: boolean | undefined;
  /** The mute that their message shows. */
  shownMute?: string | undefined;
  /** They know that a deadline of theirs is in danger. */
  warned?: boolean | undefined;
  /** For a channel: whom its first message pings. Kept, since an edit may replace that message before it is sent. */
  pings?: string[] | undefined;
  /** For a channel: whom the groups among those pings leave out. */
  spared?: Record<string, string[]> | undefined;
  /** For a channel: by owning group, the people who have muted it for themselves and may be in that group. */
  mutedOwners?: Record<string, string[]> | undefined;
  /** For a group: the people who have muted it for themselves, and whether they have its message all the same. */
  mutedMembers?: Record<string, boolean> | undefined;
}

/** What has gone out for one incident. Times are epoch milliseconds. */
export interface Ledger {
  /** By the recipient's address. */
  told: Record<string, Told>;
  /** When each piece of news was given, by its key. */
  said: Record<string, number>;
  escalatedTo?: string[];
  /** By the name of the connection. */
  pages?: Record<string, Page>;
  failedReruns?: number;
  /** Set while the incident is acknowledged only by this rerun. */
  acknowledgingRerun?: string | undefined;
  /** Hashes that show when the message has changed: `gist` of the facts worth an edit at once, `content` of all of it. */
  gist?: string;
  content?: string;
  /** When the direct messages, which skip small changes, are to catch up. */
  catchUpAt?: number | undefined;
}
