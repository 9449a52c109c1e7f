import { stripVTControlCharacters } from "node:util";
import { type Change, runIdsOf, type TaskChange } from "../../model/change.ts";
import type { TaskWarning, Warning } from "../../model/notices.ts";
import { graphOf } from "../../model/pipeline.ts";
import { OVERLAPPED } from "../../model/run.ts";
import { definedName, itemName } from "../../model/runs/items.ts";
import { alertSubjectOf } from "../../model/subscription.ts";
import { wellFormed } from "../../model/text/words.ts";
import { OWN_NOTE } from "../../model/task.ts";
import { enqueue, enqueueFor, type Outgoing } from "../../platform/outbox/enqueue.ts";
import { StoredLog } from "../../scheduler/index.ts";
import { type AttemptRef, retriedTasks, warnedTasks } from "../../scheduler/tables/runs/alerting.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { hasOwnRoutes, ownershipOf } from "../incidents/ownership.ts";
import { muteOf, unlessMuted } from "../notify/mute.ts";
import { laterFailures } from "../tables/incidents/members.ts";
import { activeMutes } from "../tables/subscriptions.ts";
import type { AlertWork } from "../work.ts";

/** Characters. The rest stays in the log. */
const LONGEST_PRINT = 20_000;

function attemptOf({ runId, task, index, generation, attempt }: TaskChange): AttemptRef {
  return { runId, task: index === undefined ? task : itemName(task, index), generation, attempt };
}

/** Tells of tasks that failed with `onFailure: warn`, and of failures whose people the run's incident may not reach. */
export async function tellOfWarnings(work: AlertWork, failures: Change[]): Promise<void> {
  if (failures.length === 0) return;
  await tell(work, "warning", await warnedTasks(work.tx, runIdsOf(failures)));
  const split = failures.filter(({ pipeline }) =>
    work.catalog.pipelines.get(pipeline)?.tasks.some(hasOwnRoutes),
  );
  if (split.length > 0) await tell(work, "also-failed", await laterFailures(work.tx, runIdsOf(split)));
}

/** Tells of the retries of tasks with `onRetry: warn`. */
export async function tellOfRetries(work: AlertWork, changes: Change[]): Promise<void> {
  const attempts = changes.flatMap((change) => {
    if (change.kind !== "task" || change.state !== "retrying") return [];
    const pipeline = work.catalog.pipelines.get(change.pipeline);
    return pipeline && graphOf(pipeline).tasks.get(change.task)?.onRetry === "warn" ? attemptOf(change) : [];
  });
  if (attempts.length > 0) await tell(work, "retry", await retriedTasks(work.tx, attempts));
}

/** Sends what tasks with `onPrint: warn` printed. The log is stored before the attempt's end, and with its secrets masked. */
export async function tellOfPrints(work: AlertWork, changes: Change[]): Promise<void> {
  const printed: TaskWarning[] = [];
  for (const change of changes) {
    if (change.kind !== "task" || !change.tellsPrints || change.what !== "ended") continue;
    const { runId, task, generation, attempt } = attemptOf(change);
    const log = await StoredLog.open(work.tx, { runId, task, generation, attempt });
    const lines = log.bytes > 0 ? stripVTControlCharacters(await log.excerpt()).split("\n") : [];
    const text = lines
      .filter((line) => !line.startsWith(OWN_NOTE))
      .join("\n")
      .trimEnd();
    const [run] = text ? await loadRuns(work.tx, [runId]) : [];
    const cut = (): string => `${text.slice(0, LONGEST_PRINT / 2)}\n…\n${text.slice(-LONGEST_PRINT / 2)}`;
    if (run)
      printed.push({
        ...run,
        generation,
        task,
        attempt,
        error: text.length > LONGEST_PRINT ? wellFormed(cut()) : text,
      });
  }
  await tell(work, "print", printed);
}

/** Tells of the slots that `onOverlap: warn` skipped. */
export async function tellOfOverlaps(work: AlertWork, changes: Change[]): Promise<void> {
  const skipped = changes.filter(
    ({ kind, state, pipeline }) =>
      kind === "run" && state === "skipped" && work.catalog.pipelines.get(pipeline)?.onOverlap === "warn",
  );
  if (skipped.length === 0) return;
  const runs = await loadRuns(
    work.tx,
    skipped.map(({ runId }) => runId),
  );
  const overlapped = runs.filter(({ reason }) => reason?.startsWith(OVERLAPPED));
  await tell(
    work,
    "overlap",
    overlapped.map((run) => ({ ...run, task: "", error: run.reason })),
  );
}

/** Unless the pipeline asks for each: once a day for each task, however many runs, partitions and items it has. */
async function tell(
  { services, tx, catalog, now }: AlertWork,
  kind: Warning["kind"],
  warned: TaskWarning[],
): Promise<void> {
  if (warned.length === 0) return;
  const { settings } = services.project;
  const mutes = await activeMutes(tx, now);
  const notices: Outgoing[] = [];
  const emails: Parameters<typeof enqueueFor>[3] = [];
  for (const run of warned) {
    const pipeline = catalog.pipelines.get(run.pipeline);
    const warning = { ...run, kind, daily: pipeline?.warnings !== "each" };
    const subject = warning.daily
      ? `${run.pipeline}:${definedName(run.task)}:${now.toISOString().slice(0, 10)}`
      : `${run.id}:${run.generation}:${run.task}:${run.attempt ?? 0}`;
    const { owners, alerts } = ownershipOf({ catalog, settings }, run);
    const channel = alerts.channel ?? settings.channels.alerts;
    // A pipeline's owners read its channel, but those of one task may not.
    const direct = channel
      ? owners.filter((owner) => kind === "also-failed" || !pipeline?.owners.includes(owner))
      : owners;
    const contacts = channel ? [channel, ...direct] : direct.length > 0 ? direct : settings.admins;
    const message = services.render.taskWarningMessage(warning);
    for (const to of contacts) {
      const key = `${kind}:${subject}:${to}`;
      notices.push(
        ...unlessMuted(catalog, mutes, [run], [], { key, to, message, priority: "alert", mode: "once" }),
      );
    }
    for (const address of alerts.email) {
      const to = `mailto:${address}`;
      if (muteOf(mutes, to, alertSubjectOf(catalog, run))) continue;
      const payload = services.render.taskWarningEmail(warning, address, settings.slack.suffix);
      emails.push({ key: `${kind}:${subject}:${to}`, to, payload });
    }
  }
  await enqueue(services, tx, notices);
  await enqueueFor(services, tx, "email", emails);
}
