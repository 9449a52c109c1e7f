import { DAY, HOUR, later } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import type { Services } from "../../services.ts";

/** Longer than any outage, yet turning Slack on for the first time does not replay the whole past. */
export const UNSENT_KEPT = 7 * DAY;
/** For this long after its last change, a key still edits its message and still stops a repeat. */
const SENT_KEPT = 120 * DAY;
const BATCH = 5000;

export function tidyDuty({ db }: Services): Duty {
  return {
    name: "outbox-tidy",
    role: "scheduler",
    every: HOUR,
    async pass(now) {
      const [removed] = await db.query<{ count: number }>(
        `with expired as (
           update outbox set due_at = null, error = 'expired' where due_at is not null and queued_at < $1
         ), old as (
           delete from outbox where id in (select id from outbox where due_at is null and queued_at < $2 limit ${BATCH}) returning 1
         ), followed as (
           delete from progress_messages where key in (select key from progress_messages where created_at < $2 limit ${BATCH})
         ), drafts as (
           delete from rerun_drafts where created_at < $1
         ), handled as (
           delete from slack_messages_handled where handled_at < $1
         ), holds as (
           delete from outbox_holds where until < $1
         )
         select count(*) from old`,
        [later(now, -UNSENT_KEPT), later(now, -SENT_KEPT)],
      );
      return removed?.count === BATCH ? now : undefined;
    },
  };
}
