import type { Change } from "../../model/change.ts";
import type { TaskWarning } from "../../model/notices.ts";
import { graphOf } from "../../model/pipeline.ts";
import { definedName, itemName } from "../../model/runs/items.ts";
import { alertSubjectOf } from "../../model/subscription.ts";
import { enqueue, enqueueFor } from "../../platform/outbox/enqueue.ts";
import { retriedTasks, warnedTasks } from "../../scheduler/tables/runs/alerting.ts";
import { muteOf, unlessMuted } from "../notify/mute.ts";
import { contactsOf } from "../notify/route.ts";
import { activeMutes } from "../tables/subscriptions.ts";
import type { AlertWork } from "../work.ts";

/** Tells of tasks that failed with `onFailure: warn`. */
export async function tellOfWarnings(work: AlertWork, runIds: number[]): Promise<void> {
  if (runIds.length > 0) await tell(work, "warning", await warnedTasks(work.tx, runIds));
}

/** Tells of the retries of tasks with `onRetry: warn`. */
export async function tellOfRetries(work: AlertWork, changes: Change[]): Promise<void> {
  const attempts = changes.flatMap((change) => {
    if (change.kind !== "task" || change.state !== "retrying") return [];
    const { runId, task, index, generation, attempt } = change;
    const pipeline = work.catalog.pipelines.get(change.pipeline);
    if (!pipeline || graphOf(pipeline).tasks.get(task)?.onRetry !== "warn") return [];
    return { runId, task: index === undefined ? task : itemName(task, index), generation, attempt };
  });
  if (attempts.length > 0) await tell(work, "retry", await retriedTasks(work.tx, attempts));
}

/** Once a day for each task, however many runs, partitions and items it has. */
async function tell(
  { services, tx, catalog, now }: AlertWork,
  kind: string,
  warned: TaskWarning[],
): Promise<void> {
  if (warned.length === 0) return;
  const { settings } = services.project;
  const mutes = await activeMutes(tx, now);
  const keyOf = (run: TaskWarning, to: string): string =>
    `${kind}:${run.pipeline}:${definedName(run.task)}:${now.toISOString().slice(0, 10)}:${to}`;
  const notices = warned.flatMap((run) => {
    const pipeline = catalog.pipelines.get(run.pipeline);
    const channel = pipeline?.alerts.channel ?? settings.channels.alerts;
    const message = services.render.taskWarningMessage(run);
    return (channel ? [channel] : contactsOf(settings, pipeline)).flatMap((to) => {
      const key = keyOf(run, to);
      return unlessMuted(catalog, mutes, [run], [], { key, to, message, priority: "alert", mode: "once" });
    });
  });
  await enqueue(services, tx, notices);
  const emails = warned.flatMap((run) =>
    (catalog.pipelines.get(run.pipeline)?.alerts.email ?? []).flatMap((address) => {
      const to = `mailto:${address}`;
      if (muteOf(mutes, to, alertSubjectOf(catalog, run))) return [];
      return {
        key: keyOf(run, to),
        to,
        payload: services.render.taskWarningEmail(run, address, settings.slack.suffix),
      };
    }),
  );
  await enqueueFor(services, tx, "email", emails);
}
