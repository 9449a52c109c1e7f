export type Decision = "approved" | "rejected";

/** One attempt's question to named people. */
export interface Approval {
  /** The attempt's key. */
  key: string;
  runId: number;
  task: string;
  message: string;
  /** Slack user and user-group ids. */
  approvers: string[];
  /** Where it was posted: a channel, or the approvers themselves. */
  recipients: string[];
  expiresAt: Date;
  state: "open" | Decision | "expired" | "withdrawn";
  /** An `actorKey`. */
  decidedBy: string | null;
  decidedAt: Date | null;
  why: string | null;
}
