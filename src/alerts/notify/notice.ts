// What passes from one stage of notifying to the next.
import type { IncidentDeadline, IncidentDetail, News } from "../../model/incident.ts";
import type { Recipient } from "../../model/recipient.ts";
import type { Mute } from "../../model/subscription.ts";
import type { Services } from "../../services.ts";
import type { Ledger, Told } from "./ledger.ts";
import type { AlertRoute, Routing } from "./route.ts";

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
