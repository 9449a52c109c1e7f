// What notices are about: the alerts gather it, and blocks/ puts it into words.
import type { News } from "./incident.ts";
import type { Pause } from "./pause.ts";
import type { Run } from "./run.ts";
import type { Subscription } from "./subscription.ts";

/** By pipeline: how many runs succeeded, and the last of them. */
export type Successes = Record<
  string,
  { count: number; runId: number; when: string; took?: number | undefined }
>;

export type EndedPause = Pause & { endsAt: Date };

/** What became of the slots of one pipeline that passed during a pause. */
export interface PauseToll {
  pipeline: string;
  skipped: number;
  catchingUp: number;
  waived: number;
}

/** A run with a task that was told to stop and has not. */
export interface StuckStop extends Run {
  task: string;
  stop: "cancel" | "timeout";
  waitingFor: string | null;
}

/** Something about a run that people asked to hear of, and that opens no incident. */
export interface TaskWarning extends Run {
  /** Empty if it is about the whole run. */
  task: string;
  /** Or what the task printed, or why the run was skipped. */
  error: string | null;
  /** The attempt that was retried, or that printed. */
  attempt?: number;
}

export interface Warning extends TaskWarning {
  /** `warning`: by `onFailure: warn`. `also-failed`: the run's incident is about another task, and may go to other people. */
  kind: "warning" | "retry" | "print" | "overlap" | "also-failed";
  /** No other of its kind is told today. */
  daily: boolean;
}

export interface SubscriptionChange extends Subscription {
  action: "subscribe" | "unsubscribe";
}

/** Something to tell by email or webhook, neither of which can be edited afterwards. */
export interface OutsideNotice {
  to: string;
  sequence: number;
  first: boolean;
  news: News[];
}
