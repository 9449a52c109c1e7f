/** A Slack message. The functions in blocks/ make them; lower layers only pass them on. */
export interface Message {
  /** Escaped. It is the notification, and what a screen reader says. */
  text: string;
  blocks: { type: string; block_id?: string }[];
}

/** The outbox sends in this order. `final` is the last state of a progress message; only `progress` is rate-limited. */
export const PRIORITIES = ["alert", "normal", "final", "progress"] as const;
export type Priority = (typeof PRIORITIES)[number];

/** Two senders, each a duty of its own, so that a slow edit or upload never delays an alert. */
export const URGENT_LANE = "outbox";
export const PROGRESS_LANE = "outbox-progress";

/** Begins the key of a `slack` task's message. That task is woken by the same key, and tells of a failure itself. */
export const TASK_POST = "task-post:";

interface OutgoingFile {
  name: string;
  title?: string;
  content: string;
  comment?: string;
}

/** By default a new key posts a message and a repeated key edits it. `once` only posts; `edit` only edits. */
export type Mode = "once" | "edit";

export interface SlackPayload {
  message?: Message | undefined;
  file?: OutgoingFile | undefined;
  /** A thread reply that the channel sees too. */
  broadcast?: boolean | undefined;
  mode?: Mode | undefined;
  /** Sent instead of `message` to a person who is among the `readers` (people and groups). The first match wins. */
  variants?: { readers: string[]; message: Message }[] | undefined;
  /** The only people and groups whom its mentions may ping. Absent: all. */
  pings?: string[] | undefined;
  /** For a group among `pings`: the people and groups whom its mention is not to ping. */
  spared?: Record<string, string[]> | undefined;
  /** Which members of a group get it. The others get only edits of a message that they have already. */
  members?: { only?: string[]; except?: string[] } | undefined;
}
