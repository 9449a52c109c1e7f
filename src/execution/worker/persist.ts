import { setTimeout as sleep } from "node:timers/promises";
import { isUnavailable } from "../../platform/storage/database.ts";

const RETRY_EVERY = 300;

/** Tries until the database is back, so that an outage alone loses no attempt. The call must be safe to repeat. */
export async function persist<Result>(call: () => Promise<Result>, giveUp: AbortSignal): Promise<Result> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!isUnavailable(error) || giveUp.aborted) throw error;
      await sleep(RETRY_EVERY);
    }
  }
}
