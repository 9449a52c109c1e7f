import { keyOfThread } from "../../src/platform/tables/outbox/messages.ts";
import type { Services } from "../../src/services.ts";
import type { Transaction } from "../../src/platform/storage/database.ts";
import { addFollowed, type Following, markChanged } from "../../src/scheduler/tables/progress.ts";

export const PROGRESS_DUTY = "progress";

/** The outbox key of a progress message, for replies in its thread. */
export function progressKey(key: string): string {
  return `progress:${key}`;
}

/** For a change to a progress message that no change to its runs announces. */
export async function redraw({ db, queue }: Pick<Services, "db" | "queue">, key: string): Promise<void> {
  await markChanged(db, key);
  queue.wake(PROGRESS_DUTY);
}

/** Starts a progress message, or adds runs to one. The runs must be `watched`. */
export async function follow(
  services: Pick<Services, "clock" | "queue">,
  tx: Transaction,
  following: Following,
): Promise<void> {
  const threadOf = await keyOfThread(tx, following.channel, following.threadTs, services.clock.now());
  await addFollowed(tx, { ...following, threadOf }, services.clock.now());
  tx.afterCommit(() => services.queue.wake(PROGRESS_DUTY));
}
