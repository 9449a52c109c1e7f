export interface Told {
  why?: string | undefined;
  silenced?: boolean;
  /** They know that a deadline of theirs is in danger. */
  warned?: boolean;
}

/** What has gone out for one incident. Times are epoch milliseconds. */
export interface Ledger {
  /** By Slack id, `mailto:` address or webhook URL. */
  told: Record<string, Told>;
  /** When each piece of news was given, by its key. */
  said: Record<string, number>;
  escalatedTo?: string[];
  failedReruns?: number;
  /** Hashes of the message: of what matters at once, and of all of it. */
  gist?: string;
  content?: string;
  /** When the direct messages, which skip small changes, are to catch up. */
  catchUpAt?: number | undefined;
}
