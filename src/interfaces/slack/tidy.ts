import { DAY, HOUR, later } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import type { Services } from "../../services.ts";
import { pruneRequests } from "../../../commands/tables/requests.ts";
import { pruneProgress } from "../../scheduler/tables/progress.ts";
import { pruneOutbox } from "../../platform/tables/outbox/messages.ts";

/** Long enough for any outage, and short enough that turning Slack on does not send the whole past. */
export const UNSENT_KEPT = 7 * DAY;
/** For this long after its last change, a key still edits its message and still stops a repeat. */
const SENT_KEPT = 120 * DAY;

export function tidyDuty(services: Services): Duty {
  return {
    name: "outbox-tidy",
    role: "scheduler",
    every: HOUR,
    async pass(now) {
      await pruneRequests(services, later(now, -UNSENT_KEPT));
      await pruneProgress(services.db, later(now, -SENT_KEPT));
      return (await pruneOutbox(services.db, later(now, -UNSENT_KEPT), later(now, -SENT_KEPT)))
        ? now
        : undefined;
    },
  };
}
