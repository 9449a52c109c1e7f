import type { AnyBlock } from "@slack/web-api";

/** A Slack message. The functions in blocks/ make them; lower layers only pass them on. */
export interface Message {
  /** Escaped. It is the notification, and what a screen reader says. */
  text: string;
  blocks: AnyBlock[];
}
