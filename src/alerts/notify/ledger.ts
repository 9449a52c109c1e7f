import type { Concern } from "./route.ts";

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
  failedReruns?: number;
  /** Set while the incident is acknowledged only by this rerun. */
  acknowledgingRerun?: string | undefined;
  /** Hashes that show when the message has changed: `gist` of the facts worth an edit at once, `content` of all of it. */
  gist?: string;
  content?: string;
  /** When the direct messages, which skip small changes, are to catch up. */
  catchUpAt?: number | undefined;
}
