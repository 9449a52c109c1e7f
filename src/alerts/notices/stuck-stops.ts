import { later, MINUTE, SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { STOP_REFUSED } from "../../model/task.ts";
import { enqueue, type Outgoing } from "../../platform/outbox/enqueue.ts";
import { stoppingTasks, type StoppingTask } from "../../scheduler/tables/runs/alerting.ts";
import type { Services } from "../../services.ts";
import { mutingOf } from "../notify/mute.ts";
import { activeMutes } from "../tables/subscriptions.ts";

/** One refusal may be a passing outage. */
const REFUSED_FOR = 2 * MINUTE;
/** A cluster that has accepted its stop can take many minutes over it. */
const STOPPING_FOR = 30 * MINUTE;

async function tell(services: Services, stuck: StoppingTask[], now: Date): Promise<void> {
  const { admins, channels } = services.project.settings;
  await services.db.transaction(async (tx) => {
    const catalog = await services.engine.catalog(tx);
    const mutes = await activeMutes(tx, now);
    const notices = stuck.flatMap((run) => {
      const { owners = [], alerts, team } = catalog.pipelines.get(run.pipeline) ?? {};
      const channel = alerts?.channel ?? channels.alerts;
      const recipients = owners.length > 0 ? owners : channel ? [channel] : admins;
      const message = services.render.stuckStopMessage(run);
      return recipients.flatMap((to): Outgoing[] => {
        const { muted, except } = mutingOf(mutes, to, [{ ...run, team }]);
        const key = `stuck-stop:${run.key}:${to}`;
        return muted ? [] : [{ key, to, members: { except }, message, priority: "alert", mode: "once" }];
      });
    });
    await enqueue(services, tx, notices);
  });
}

/** Tells owners, once an attempt, of a job that will not stop. Its run has not failed yet, so no incident does. */
export function stuckStopsDuty(services: Services): Duty {
  // Forgetting these, as a restart does, only delays a notice.
  let firstSeen = new Map<string, Date>();
  return {
    name: "stuck-stops",
    role: "scheduler",
    every: 30 * SECOND,
    async pass(now) {
      const stopping = await stoppingTasks(services.db);
      firstSeen = new Map(stopping.map(({ key }) => [key, firstSeen.get(key) ?? now]));
      const stuck = stopping.filter(({ key, waitingFor }) => {
        const patience = waitingFor?.includes(STOP_REFUSED) ? REFUSED_FOR : STOPPING_FOR;
        return later(firstSeen.get(key)!, patience) <= now;
      });
      if (stuck.length > 0) await tell(services, stuck, now);
      return undefined;
    },
  };
}
