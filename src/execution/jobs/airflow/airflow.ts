import type { JobOutcome, JobType, StopOutcome } from "../../../definitions/job-type.ts";
import type { JsonObject } from "../../../model/json.ts";
import { describeWindow, isOverdue, observedWindow, underway, untilAnswered } from "../remote/tracking.ts";
import { AirflowClient, dagPath, type DagRun, hasEnded, runPath } from "./client.ts";
import { type AirflowConnection, airflowConnection } from "./connection.ts";
import { airflowError } from "./errors.ts";
import { explainFailure } from "./failure.ts";
import { findObservedRun, findTriggeredRun } from "./observed.ts";
import { airflowSchema, type AirflowSettings, type Context } from "./settings.ts";
import { begunRun, trigger } from "./trigger.ts";

export type { AirflowSettings };
/** Null while an observed run has yet to appear, or another run holds the logical date. */
type Handle = { runId: string | null };

async function clientOf(context: Context): Promise<AirflowClient> {
  return new AirflowClient(
    (await context.connection(context.settings.connection)) as AirflowConnection,
    context,
  );
}

async function isPaused(client: AirflowClient, dag: string): Promise<boolean> {
  return (await client.dag(dag)).is_paused;
}

function pausedFailure(client: AirflowClient, dag: string): JobOutcome<Handle> {
  const error = `The DAG ${dag} is paused in Airflow, so it will not run. Unpause it there, then rerun this.`;
  return { state: "failed", error, link: client.linkTo(dag) };
}

async function begin(client: AirflowClient, context: Context, resumed: boolean): Promise<JobOutcome<Handle>> {
  const { dag, whenPaused = "fail" } = context.settings;
  const look = begunRun(client, context);
  const begun = await (resumed ? untilAnswered(look) : look);
  if (begun) return untilAnswered(outcomeOf(client, begun, context));
  const found = await client.dag(dag);
  if (found.is_paused && whenPaused === "fail") return pausedFailure(client, dag);
  if (found.is_paused && whenPaused === "unpause") {
    const reply = await client.send("PATCH", `${dagPath(dag)}?update_mask=is_paused`, { is_paused: false });
    if (!reply.ok) throw airflowError(reply, `unpause ${dag}`);
  }
  const triggered = await trigger(client, context, !!(found.timetable_summary ?? found.schedule_interval));
  if ("runId" in triggered)
    return underway(context, triggered, {
      detail: `Airflow run of ${dag}`,
      link: client.linkTo(dag, triggered.runId),
    });
  const detail = `the Airflow run ${triggered.behind} to end, since it has the same logical date`;
  return underway(context, { runId: null }, { detail, link: client.linkTo(dag, triggered.behind) });
}

async function outcomeOf(client: AirflowClient, run: DagRun, context: Context): Promise<JobOutcome<Handle>> {
  const { dag } = context.settings;
  const runId = run.dag_run_id;
  const path = runPath(dag, runId);
  const link = client.linkTo(dag, runId);
  if (run.state === "failed")
    return { state: "failed", error: await explainFailure(client, path, context.log), link };
  if (run.state === "success") {
    const tasks = await client.find<{ total_entries: number }>(
      `${path}/taskInstances?limit=1`,
      "list its tasks",
    );
    if (tasks?.total_entries) return { state: "succeeded", output: { dag, runId }, link };
    const error = `The Airflow run of ${dag} ran no tasks. Is its logical date before the DAG's start_date?`;
    return { state: "failed", error, permanent: true, link };
  }
  const paused = await isPaused(client, dag);
  const isEarly = run.logical_date && new Date(run.logical_date) > context.now();
  const state = isEarly ? `held until its logical date, ${run.logical_date}` : run.state;
  const detail = paused ? `the DAG ${dag} to be unpaused in Airflow` : `Airflow run of ${dag} (${state})`;
  return underway(context, { runId }, { detail, link });
}

async function watch(client: AirflowClient, context: Context): Promise<JobOutcome<Handle>> {
  const { dag, runId, startTimeout, whenPaused = "fail" } = context.settings;
  const window = observedWindow(context);
  const run = runId
    ? await client.run(dag, runId)
    : ((await findTriggeredRun(client, dag, context.parent)) ?? (await findObservedRun(client, dag, window)));
  if (run) return outcomeOf(client, run, context);
  const paused = await isPaused(client, dag);
  if (paused && whenPaused === "fail") return pausedFailure(client, dag);
  if (!paused && isOverdue(context, startTimeout)) {
    const error = `Airflow has not run ${dag} ${runId ? `as ${runId}` : `for ${context.slot!.toISOString()}`}. Its scheduler may be down, or the DAG may be behind or have another schedule.`;
    return { state: "failed", error, link: client.linkTo(dag) };
  }
  const detail = `Airflow to run ${dag}${paused ? ", which is paused," : ""} ${runId ? `as ${runId}` : describeWindow(window)}`;
  return underway(context, { runId: null }, { detail, link: client.linkTo(dag) });
}

async function poll({ runId }: Handle, context: Context): Promise<JobOutcome<Handle>> {
  const client = await clientOf(context);
  if (runId === null) return watch(client, context);
  const run = await client.run(context.settings.dag, runId);
  if (run) return outcomeOf(client, run, context);
  return { state: "failed", error: `The Airflow run ${runId} of ${context.settings.dag} was deleted` };
}

async function stop(handle: Handle | undefined, context: Context): Promise<StopOutcome> {
  const { dag } = context.settings;
  const client = await clientOf(context);
  const run = await (handle?.runId ? client.run(dag, handle.runId) : begunRun(client, context));
  // Airflow would turn a run that has succeeded into a failed one.
  if (!run || hasEnded(run)) return "stopped";
  const saved = context.checkpoint.value as JsonObject | null | undefined;
  // Each marking calls Airflow's failure listeners.
  if (saved?.marked === context.key) return "stopping";
  const reply = await client.send("PATCH", runPath(dag, run.dag_run_id), { state: "failed" });
  if (!reply.ok) throw airflowError(reply, "stop the run");
  const marked = await client.run(dag, run.dag_run_id);
  if (!marked || hasEnded(marked)) return "stopped";
  await context.checkpoint.save({ ...saved, marked: context.key });
  context.log("Marked the run failed. Airflow ends it once its teardown tasks have run.");
  return "stopping";
}

export const airflowJob: JobType<AirflowSettings, Handle> = {
  name: "airflow",
  schema: airflowSchema,
  literal: ["connection"],
  connections: { airflow: airflowConnection },
  adopts: true,
  async start(context) {
    const client = await clientOf(context);
    return context.settings.observe ? watch(client, context) : begin(client, context, context.resumed);
  },
  async check(handle, context) {
    if (handle.runId === null && !context.settings.observe)
      return begin(await clientOf(context), context, true);
    return untilAnswered(poll(handle, context));
  },
  cancel: async (handle, context) => (context.settings.observe ? "stopped" : stop(handle, context)),
  nameOf: ({ runId }, { dag }) => `Airflow run ${runId ? `${runId} ` : ""}of ${dag}`,
  async probe(connection, context) {
    const client = new AirflowClient(connection as AirflowConnection, context);
    const dags = await client.find<{ total_entries: number }>("/dags?limit=1", "list its DAGs");
    if (!dags)
      throw new Error(`This is not the API of Airflow ${client.version}. Check its url and version.`);
    const about = await client.find<{ version: string }>("/version", "give its version");
    return `Airflow ${about?.version}, ${dags.total_entries} DAGs`;
  },
};
