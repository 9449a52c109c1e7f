import type { Cause, PipelinePage, RunPage, ShownTask, Views } from "../../model/console.ts";
import { Refusal } from "../../model/errors.ts";
import { stringifyJson } from "../../model/json.ts";
import { pausesOver } from "../../model/pause.ts";
import type { Actor } from "../../model/permissions.ts";
import type { Pipeline, TaskDefinition } from "../../model/pipeline.ts";
import { projectOf } from "../../model/release.ts";
import { itemLabel } from "../../model/runs/items.ts";
import { dependencyText, openDaysText, scheduleText } from "../../model/schedules/in-words.ts";
import type { TaskDetail, TaskState } from "../../model/task.ts";
import { clip, durationText, some } from "../../model/text/words.ts";
import type { Reason } from "../../scheduler/index.ts";
import { currentRelease } from "../../scheduler/tables/releases.ts";
import { pastGenerations, type PastTask } from "../../scheduler/tables/runs/shown.ts";
import { failedAttemptsOf } from "../../scheduler/tables/tasks/shown.ts";
import type { Services } from "../../services.ts";
import { history } from "../runs/find-runs.ts";
import { getRun, listItems, why } from "../runs/runs.ts";
import { nameOf, shownRuns, timeOf } from "./shown.ts";

const LONGEST_VALUE = 2000;
const ITEMS_IN_PAGE = 100;

type AnyTask = PastTask | TaskDetail;

function shownTask(
  task: AnyTask,
  definition?: Pick<TaskDefinition, "label"> & { needs?: string[] },
): ShownTask {
  const live: Partial<TaskDetail> = "runId" in task ? task : {};
  return {
    name: task.name,
    label: definition?.label ?? task.name,
    state: task.state,
    needs: definition?.needs ?? [],
    attempts: task.attempts,
    warned: live.warned ?? false,
    startedAt: timeOf(task.startedAt),
    finishedAt: timeOf(task.finishedAt),
    error: task.error,
    link: task.link,
    output: task.output === null ? null : clip(stringifyJson(task.output), LONGEST_VALUE),
    progress: live.progress ?? null,
    waitingFor: live.waitingFor ?? null,
    items: live.items ?? null,
  };
}

function causeOf({ text, runId, until, causes }: Reason): Cause {
  return { text, runId: runId ?? null, until: timeOf(until), causes: causes.map(causeOf) };
}

export async function runPage(services: Services, actor: Actor, asked: Views["run"][0]): Promise<RunPage> {
  const { db, engine } = services;
  const { run, ...current } = await getRun(services, actor, asked.id);
  const { generation = run.generation } = asked;
  const earlier = run.generation > 1 ? await pastGenerations(db, run.id, generation) : [];
  const past = earlier.find((one) => one.generation === generation);
  if (!past && generation !== run.generation)
    throw new Refusal("not_found", `Generation ${generation} of this run is not kept.`);
  const pipeline = past ? await engine.definition(past.version) : current.pipeline;
  const tasks = new Map<string, AnyTask>((past?.tasks ?? current.tasks).map((task) => [task.name, task]));
  const [shown] = await shownRuns(services, [{ ...run, ...past }]);
  const explained = !past && (run.state !== "succeeded" || run.stale);
  return {
    run: shown!,
    date: run.date,
    generations: [...earlier, run].map((one) => ({ generation: one.generation, state: one.state })),
    origin: run.origin,
    startedBy: run.startedBy && (await nameOf(services, run.startedBy)),
    params: Object.entries(run.params).map(([name, value]) => [
      name,
      clip(stringifyJson(value), LONGEST_VALUE),
    ]),
    why: explained ? (await why(services, actor, { runId: run.id })).causes.map(causeOf) : [],
    tasks: pipeline.tasks.flatMap((one) => (tasks.has(one.name) ? shownTask(tasks.get(one.name)!, one) : [])),
    failedAttempts: (await failedAttemptsOf(db, run.id, generation)).map((one) => ({
      task: one.task,
      attempt: one.attempt,
      error: one.error,
      startedAt: timeOf(one.startedAt),
      finishedAt: one.finishedAt.getTime(),
    })),
  };
}

export async function itemsPage(
  services: Services,
  actor: Actor,
  {
    run: runId,
    task,
    from,
    state,
  }: { run: number; task: string; from: number; state?: TaskState | undefined },
): Promise<ShownTask[]> {
  const page = { runId, task, from, states: state && [state], limit: ITEMS_IN_PAGE };
  return (await listItems(services, actor, page)).map((one) =>
    shownTask(one, { label: itemLabel(one.item) }),
  );
}

function startsOf(pipeline: Pipeline): string {
  const { schedule, after, on } = pipeline;
  if (schedule) return "cron" in schedule ? openDaysText(schedule) : scheduleText(pipeline);
  if (after.length > 0) return `after ${some(after.map((parent) => parent.pipeline))}`;
  return on.length > 0 ? `on the event ${some(on)}` : "when someone triggers it";
}

export async function pipelinePage(
  services: Services,
  actor: Actor,
  { name, partition, limit }: Views["pipeline"][0],
): Promise<PipelinePage> {
  const { pipeline, runs, next, typicalDuration } = await history(services, actor, {
    pipeline: name,
    partition,
    limit,
  });
  const catalog = await services.engine.catalog();
  const { schedule, sla } = pipeline;
  const release = await currentRelease(services.db, projectOf(pipeline));
  const subject = { pipeline: pipeline.name, partition: partition ?? "" };
  const shown = await shownRuns(services, next ? [...runs, next] : runs);
  return {
    name: pipeline.name,
    description: pipeline.description ?? null,
    team: pipeline.team ?? null,
    tags: pipeline.tags ?? [],
    owners: await Promise.all(pipeline.owners.map((id) => nameOf(services, id))),
    runbook: pipeline.runbook ?? null,
    cron: schedule && "cron" in schedule ? schedule.cron : null,
    schedule: startsOf(pipeline),
    timezone: pipeline.timezone ?? (pipeline.partitions ? null : (next?.zone ?? null)),
    deadline: sla ? ("at" in sla ? `by ${sla.at}` : `within ${durationText(sla.within)}`) : null,
    project: projectOf(pipeline),
    release: release
      ? { id: release.id, at: +release.registeredAt, by: await nameOf(services, release.deployedBy) }
      : null,
    pauses: await Promise.all(
      pausesOver(catalog, [subject], services.clock.now()).map(async ({ pausedBy, reason, endsAt }) => ({
        by: await nameOf(services, pausedBy),
        reason,
        until: timeOf(endsAt),
      })),
    ),
    reads: pipeline.after.map((parent) => ({ name: parent.pipeline, how: dependencyText(parent) })),
    feeds: catalog.dependantsOf(pipeline.name).map((child) => child.name),
    tasks: pipeline.tasks.map(({ name, label = name, job, needs }) => ({
      name,
      label,
      type: job.type,
      needs,
    })),
    runs: shown.slice(0, runs.length),
    next: shown[runs.length] ?? null,
    usualDuration: typicalDuration,
  };
}
