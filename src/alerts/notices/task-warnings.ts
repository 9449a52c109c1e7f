import { enqueue } from "../../platform/outbox/enqueue.ts";
import { warnedTasks } from "../../scheduler/tables/runs/alerting.ts";
import { unlessMuted } from "../notify/mute.ts";
import { contactsOf } from "../notify/route.ts";
import { activeMutes } from "../tables/subscriptions.ts";
import type { AlertWork } from "../work.ts";

/** Tells of tasks that failed with `onFailure: warn`: once a day for each, however many runs and partitions it has. */
export async function tellOfWarnings(
  { services, tx, catalog, now }: AlertWork,
  runIds: number[],
): Promise<void> {
  const warned = runIds.length > 0 ? await warnedTasks(tx, runIds) : [];
  if (warned.length === 0) return;
  const { settings } = services.project;
  const mutes = await activeMutes(tx, now);
  const notices = warned.flatMap((run) => {
    const pipeline = catalog.pipelines.get(run.pipeline);
    const channel = pipeline?.alerts.channel ?? settings.channels.alerts;
    const message = services.render.taskWarningMessage(run);
    return (channel ? [channel] : contactsOf(settings, pipeline)).flatMap((to) => {
      const key = `warning:${run.pipeline}:${run.task}:${now.toISOString().slice(0, 10)}:${to}`;
      return unlessMuted(catalog, mutes, [run], [], { key, to, message, priority: "alert", mode: "once" });
    });
  });
  await enqueue(services, tx, notices);
}
