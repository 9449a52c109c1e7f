import { isDeepStrictEqual } from "node:util";
import { PermanentError } from "../../../model/errors.ts";
import { type AirflowClient, dagPath, type DagRun, hasEnded, runPath } from "./client.ts";
import { airflowError } from "./errors.ts";
import type { Context } from "./settings.ts";

// Airflow allows a DAG one run for each logical date, so running a date again means clearing the run that has it.

/** The attempt's run, or the one that holds its logical date and must end first. */
type Triggered = { runId: string } | { behind: string };

/** Saved before a run is cleared. A run that no longer has this end has been cleared, whatever became of the reply. */
type Clearing = { key: string; runId: string; endedAt: string | null };

function ownRunId(context: Context): string {
  return `signalbox__${context.key}`;
}

/** Whether an earlier attempt or generation of this very task started it. */
function isOwnEarlier(run: DagRun, context: Context): boolean {
  // A key goes on from the run's id with the generation, the attempt, a hash of the task's name, and a part of its own.
  const taskOf = (id: string): string => id.replace(/-\d+-\d+-([\da-f]{12})[^-]*$/, "-$1");
  return taskOf(run.dag_run_id) === taskOf(ownRunId(context));
}

/** The run that this attempt has triggered or cleared, if it has. */
export async function begunRun(client: AirflowClient, context: Context): Promise<DagRun | undefined> {
  const { dag } = context.settings;
  const clearing = context.checkpoint.value as Clearing | null | undefined;
  if (clearing?.key === context.key) {
    const run = await client.run(dag, clearing.runId);
    if (run && !(hasEnded(run) && (run.end_date ?? null) === clearing.endedAt)) return run;
  }
  return client.run(dag, ownRunId(context));
}

function instantOf(time: string): string {
  return time.replace(/^\d{4}-\d\d-\d\d$/, "$&T00:00:00Z");
}

/** False if the logical date is taken. */
async function create(client: AirflowClient, context: Context): Promise<boolean> {
  const { dag, conf = {}, logicalDate, dataInterval } = context.settings;
  context.signal.throwIfAborted();
  const reply = await client.send("POST", `${dagPath(dag)}/dagRuns`, {
    dag_run_id: ownRunId(context),
    // Airflow 3 needs the key even when it is null, and Airflow 2 refuses a null.
    logical_date: logicalDate ? instantOf(logicalDate) : client.version === 3 ? null : undefined,
    data_interval_start: dataInterval && instantOf(dataInterval.start),
    data_interval_end: dataInterval && instantOf(dataInterval.end),
    conf,
  });
  if (!reply.ok && reply.status !== 409) throw airflowError(reply, `trigger ${dag}`);
  if (!reply.ok && !(await client.run(dag, ownRunId(context)))) return false;
  context.log(`Triggered ${dag} as ${ownRunId(context)}`);
  return true;
}

/** Every task runs again. Clearing only the failed ones would pass over those that a cancel skipped. */
async function clear(client: AirflowClient, context: Context, run: DagRun): Promise<void> {
  const { dag } = context.settings;
  const runId = run.dag_run_id;
  await context.checkpoint.save({
    key: context.key,
    runId,
    endedAt: run.end_date ?? null,
  } satisfies Clearing);
  context.signal.throwIfAborted();
  const send = (more: object): ReturnType<AirflowClient["send"]> =>
    client.send("POST", `${runPath(dag, runId)}/clear`, { dry_run: false, ...more });
  // Otherwise the code that failed would run again, and not its fix. Airflow 3.0 refuses the option.
  let reply = await send(client.version === 3 ? { run_on_latest_version: true } : {});
  if (reply.status === 422) reply = await send({});
  if (!reply.ok) throw airflowError(reply, `clear ${runId}`);
  context.log(`Cleared ${runId} of ${dag}, which has this logical date, to run it again`);
}

/** Triggers the DAG or, where its logical date has a run already, runs that one again. */
export async function trigger(
  client: AirflowClient,
  context: Context,
  isScheduled: boolean,
): Promise<Triggered> {
  if (await create(client, context)) return { runId: ownRunId(context) };
  const { dag, conf = {}, logicalDate } = context.settings;
  const date = logicalDate && new Date(instantOf(logicalDate)).toISOString();
  const field = client.version === 3 ? "logical_date" : "execution_date";
  const [holder] = date ? await client.runs(dag, { [`${field}_gte`]: date, [`${field}_lte`]: date }) : [];
  if (!holder) throw new Error(`Airflow refused a run of ${dag} as a duplicate, but shows no such run`);
  const runId = holder.dag_run_id;
  const taken = `Airflow allows ${dag} one run for the logical date ${date}, and has ${runId}`;
  if (isScheduled && holder.run_type === "scheduled" && context.run.generation === 1) {
    throw new PermanentError(
      `${taken}, since the DAG still has a schedule there. Set that to None, or observe the DAG. A rerun clears that run.`,
    );
  }
  const sameConf = isDeepStrictEqual(holder.conf ?? {}, conf);
  if (!sameConf && !isOwnEarlier(holder, context))
    throw new PermanentError(
      `${taken}, with another conf. Delete it there, or give this task another logicalDate.`,
    );
  if (!hasEnded(holder)) return { behind: runId };
  if (sameConf) {
    await clear(client, context, holder);
    return { runId };
  }
  // A cleared run would keep its old conf.
  context.signal.throwIfAborted();
  const reply = await client.send("DELETE", runPath(dag, runId));
  if (!reply.ok && reply.status !== 404) throw airflowError(reply, `delete ${runId}`);
  context.log(`Deleted ${runId} of ${dag}, which had this logical date and an earlier conf`);
  if (await create(client, context)) return { runId: ownRunId(context) };
  throw new Error(`Another run of ${dag} took the logical date ${date}`);
}
