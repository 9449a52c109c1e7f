import { z } from "zod";
import { json } from "../../../definitions/schemas/fields.ts";
import { PermanentError } from "../../../model/errors.ts";
import type { JobContext, JobOutcome, JobType } from "../../../definitions/job-type.ts";
import {
  describeWindow,
  observedWindow,
  underway,
  untilAnswered,
  isWithin,
  type Window,
  observe,
} from "../remote/tracking.ts";
import {
  AirflowClient,
  type AirflowConnection,
  airflowConnection,
  airflowError,
  dagPath,
  type DagRun,
  runPath,
} from "./client.ts";
import { explainFailure } from "./failure.ts";
import { connectionName } from "../../../definitions/connections.ts";

const schema = z
  .strictObject({
    connection: connectionName,
    dag: z.string().min(1),
    conf: z.record(z.string(), json).optional(),
    logicalDate: z.string().optional().describe("A time with its offset, or a date (midnight UTC)"),
    whenPaused: z.enum(["fail", "wait", "unpause"]).optional().describe("fail by default"),
    observe,
    runId: z.string().optional().describe("The run to observe; by default the one due in this run's period"),
  })
  .refine(
    (task) => !task.observe || !(task.conf ?? task.logicalDate),
    "An observed run takes no conf or logicalDate",
  )
  .refine((task) => !task.observe || task.whenPaused !== "unpause", "An observed DAG is never unpaused")
  .refine((task) => task.observe || !task.runId, "runId needs observe: true");

export type AirflowSettings = z.infer<typeof schema>;
type Context = JobContext<AirflowSettings>;
/** Null while an observed run has yet to appear. */
type Handle = { runId: string | null };

async function clientOf(context: Context): Promise<AirflowClient> {
  return new AirflowClient((await context.connection(context.settings.connection)) as AirflowConnection);
}

function ownRunId(context: Context): string {
  return `signalbox__${context.key}`;
}

function readRun(client: AirflowClient, dag: string, runId: string): Promise<DagRun | undefined> {
  return client.find<DagRun>(runPath(dag, runId), "show the run");
}

async function isPaused(client: AirflowClient, dag: string): Promise<boolean> {
  const found = await client.find<{ is_paused: boolean }>(dagPath(dag), `show the DAG ${dag}`);
  if (!found) throw new PermanentError(`Airflow has no DAG "${dag}".`);
  return found.is_paused;
}

function pausedFailure(client: AirflowClient, dag: string): JobOutcome<Handle> {
  const error = `The DAG ${dag} is paused in Airflow, so it will not run. Unpause it there, then rerun this.`;
  return { state: "failed", error, link: client.linkTo(dag) };
}

async function trigger(client: AirflowClient, context: Context): Promise<JobOutcome<Handle>> {
  const { dag, conf = {}, logicalDate, whenPaused = "fail" } = context.settings;
  const runId = ownRunId(context);
  if (await isPaused(client, dag)) {
    if (whenPaused === "fail") return pausedFailure(client, dag);
    if (whenPaused === "unpause") {
      const reply = await client.send("PATCH", `${dagPath(dag)}?update_mask=is_paused`, { is_paused: false });
      if (!reply.ok) throw airflowError(reply, `unpause ${dag}`);
    }
  }
  // Airflow 3 needs the key even when it is null, and Airflow 2 refuses a null.
  const date =
    logicalDate?.replace(/^\d{4}-\d\d-\d\d$/, "$&T00:00:00Z") ?? (client.version === 3 ? null : undefined);
  context.signal.throwIfAborted();
  const reply = await client.send("POST", `${dagPath(dag)}/dagRuns`, {
    dag_run_id: runId,
    logical_date: date,
    conf,
  });
  if (!reply.ok && reply.status !== 409) throw airflowError(reply, `trigger ${dag}`);
  if (reply.status === 409 && !(await readRun(client, dag, runId))) {
    throw new PermanentError(
      `Airflow allows ${dag} one run for the logical date ${date}, and has one. Delete it there, or leave logicalDate out.`,
    );
  }
  context.log(`Triggered ${dag} as ${runId}`);
  return underway(context, { runId }, { detail: `Airflow run of ${dag}`, link: client.linkTo(dag, runId) });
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
  const detail = paused ? `the DAG ${dag} to be unpaused in Airflow` : `Airflow run of ${dag} (${run.state})`;
  return underway(context, { runId }, { detail, link });
}

/** Airflow cuts a longer page down to this without saying so. */
const PAGE = 100;

/**
 * The run that was due in the window. Airflow 2 names a run after the start of its interval and runs it at the end,
 * so logical dates would be one interval off.
 */
async function findObservedRun(
  client: AirflowClient,
  dag: string,
  window: Window,
): Promise<DagRun | undefined> {
  const field = client.version === 3 ? "run_after" : "execution_date";
  const query = new URLSearchParams({ order_by: `-${field}`, limit: String(PAGE) });
  if (client.version === 3) query.set("run_after_gte", window.from.toISOString());
  if (window.to) query.set(`${field}_lte`, window.to.toISOString());
  const page = await client.find<{ dag_runs: DagRun[] }>(
    `${dagPath(dag)}/dagRuns?${query.toString()}`,
    "list its runs",
  );
  const runs = (page?.dag_runs ?? []).filter((run) => isWithin(dueTimeOf(run), window));
  return runs.find((run) => run.run_type === "scheduled") ?? runs[0];
}

function dueTimeOf(run: DagRun): string | null | undefined {
  return run.run_after ?? (run.run_type === "manual" ? run.execution_date : run.data_interval_end);
}

async function watch(client: AirflowClient, context: Context): Promise<JobOutcome<Handle>> {
  const { dag, runId, whenPaused = "fail" } = context.settings;
  const window = observedWindow(context);
  const run = await (runId ? readRun(client, dag, runId) : findObservedRun(client, dag, window));
  if (run) return outcomeOf(client, run, context);
  const paused = await isPaused(client, dag);
  if (paused && whenPaused === "fail") return pausedFailure(client, dag);
  const detail = `Airflow to run ${dag}${paused ? ", which is paused," : ""} ${runId ? `as ${runId}` : describeWindow(window)}`;
  return underway(context, { runId: null }, { detail, link: client.linkTo(dag) });
}

async function poll({ runId }: Handle, context: Context): Promise<JobOutcome<Handle>> {
  const client = await clientOf(context);
  if (runId === null) return watch(client, context);
  const run = await readRun(client, context.settings.dag, runId);
  if (run) return outcomeOf(client, run, context);
  return { state: "failed", error: `The Airflow run ${runId} of ${context.settings.dag} was deleted` };
}

export const airflowJob: JobType<AirflowSettings, Handle> = {
  name: "airflow",
  schema,
  literal: ["connection"],
  connections: { airflow: airflowConnection },
  adopts: true,
  async start(context) {
    const client = await clientOf(context);
    if (context.settings.observe) return watch(client, context);
    const look = readRun(client, context.settings.dag, ownRunId(context));
    const begun = await (context.resumed ? untilAnswered(look) : look);
    return begun ? untilAnswered(outcomeOf(client, begun, context)) : trigger(client, context);
  },
  check: (handle, context) => untilAnswered(poll(handle, context)),
  async cancel(_handle, context) {
    if (context.settings.observe) return "stopped";
    const { dag } = context.settings;
    const client = await clientOf(context);
    const run = await readRun(client, dag, ownRunId(context));
    // Airflow would turn a run that has succeeded into a failed one.
    if (!run || run.state === "success" || run.state === "failed") return "stopped";
    const reply = await client.send("PATCH", runPath(dag, run.dag_run_id), { state: "failed" });
    if (!reply.ok) throw airflowError(reply, "stop the run");
    return "stopped";
  },
  nameOf: ({ runId }, { dag }) => `Airflow run ${runId} of ${dag}`,
  async probe(connection) {
    const client = new AirflowClient(connection as AirflowConnection);
    const dags = await client.find<{ total_entries: number }>("/dags?limit=1", "list its DAGs");
    if (!dags)
      throw new Error(`This is not the API of Airflow ${client.version}. Check its url and version.`);
    const about = await client.find<{ version: string }>("/version", "give its version");
    return `Airflow ${about?.version}, ${dags.total_entries} DAGs`;
  },
};
