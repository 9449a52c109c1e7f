// Warnings of trouble that opens no incident.
import { later, MINUTE, SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { STOP_REFUSED } from "../../model/task.ts";
import { enqueue, hashOf } from "../../platform/outbox/enqueue.ts";
import { inHalves } from "../../platform/storage/isolate.ts";
import { stoppingTasks, type StoppingTask } from "../../scheduler/tables/runs/alerting.ts";
import type { Services } from "../../services.ts";
import { unlessMuted } from "../notify/mute.ts";
import { activeMutes } from "../tables/subscriptions.ts";
import { adminsOf } from "./stalls.ts";
import { contactsOf } from "../notify/route.ts";
import { errorsIn, type Project } from "../../definitions/project.ts";

/** One refusal may be a passing outage. */
const REFUSED_FOR = 2 * MINUTE;
/** A cluster that has accepted its stop can take many minutes over it. */
const STOPPING_FOR = 30 * MINUTE;

async function tell(services: Services, stuck: StoppingTask[], now: Date): Promise<void> {
  await services.db.transaction(async (tx) => {
    const catalog = await services.engine.catalog(tx);
    const mutes = await activeMutes(tx, now);
    const notices = stuck.flatMap((run) => {
      const message = services.render.stuckStopMessage(run);
      return contactsOf(services.project.settings, catalog.pipelines.get(run.pipeline)).flatMap((to) => {
        const key = `stuck-stop:${run.key}:${to}`;
        return unlessMuted(catalog, mutes, [run], [], { key, to, message, priority: "alert" });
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
      await inHalves(services.log, "a job that will not stop", stuck, (some) => tell(services, some, now));
      return undefined;
    },
  };
}

/** Tells the admins of files that could not be loaded: once a day for the same problems, however many processes see them. */
export function definitionAlertDuty(services: Services): Duty {
  let reported: Project | undefined;
  return {
    name: "definition-alert",
    role: "scheduler",
    every: 10 * SECOND,
    async pass(now) {
      const { project } = services;
      const errors = errorsIn(project.problems);
      if (project === reported || errors.length === 0) return undefined;
      const key = `definitions:${now.toISOString().slice(0, 10)}:${hashOf(JSON.stringify(errors))}`;
      const message = services.render.definitionProblemsMessage(errors);
      const once = { message, priority: "alert", mode: "once" } as const;
      const notices = adminsOf(services).map((to) => ({ ...once, key: `${key}:${to}`, to }));
      await services.db.transaction((tx) => enqueue(services, tx, notices));
      reported = project;
      return undefined;
    },
  };
}
