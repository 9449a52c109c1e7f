import { errorsIn, type Project } from "../../definitions/project.ts";
import { SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { enqueue, hashOf } from "../../platform/outbox/enqueue.ts";
import type { Services } from "../../services.ts";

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
      const { admins, channels } = project.settings;
      const key = `definitions:${now.toISOString().slice(0, 10)}:${hashOf(JSON.stringify(errors))}`;
      const message = services.render.definitionProblemsMessage(errors);
      const recipients = admins.length > 0 ? admins : channels.alerts ? [channels.alerts] : [];
      const once = { message, priority: "alert", mode: "once" } as const;
      const notices = recipients.map((to) => ({ ...once, key: `${key}:${to}`, to }));
      await services.db.transaction((tx) => enqueue(services, tx, notices));
      reported = project;
      return undefined;
    },
  };
}
