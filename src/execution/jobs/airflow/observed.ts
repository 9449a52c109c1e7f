import type { JobContext } from "../../../definitions/job-type.ts";
import { isJsonObject, tryParseJson } from "../../../model/json.ts";
import { isWithin, type Window } from "../remote/tracking.ts";
import { type AirflowClient, type DagRun, runPath } from "./client.ts";
import { airflowError } from "./errors.ts";

interface AssetEvent {
  source_dag_id: string | null;
  source_run_id: string | null;
  created_dagruns?: { dag_id: string; run_id?: string; dag_run_id?: string }[];
}

/** Airflow 2 calls an asset a dataset. */
const ASSETS = {
  2: {
    runType: "dataset_triggered",
    upstream: "upstreamDatasetEvents",
    events: "/datasets/events",
    member: "dataset_events",
  },
  3: {
    runType: "asset_triggered",
    upstream: "upstreamAssetEvents",
    events: "/assets/events",
    member: "asset_events",
  },
};

/** How far a chain of DAGs that trigger each other is followed back. */
const LONGEST_CHAIN = 10;

/** Airflow 2 names a run after the start of its interval and runs it at the end, so a logical date would be one interval off. */
function dueTimeOf(run: DagRun): string | null | undefined {
  return (
    run.run_after ??
    (run.run_type === "scheduled" || run.run_type === "backfill" ? run.data_interval_end : run.execution_date)
  );
}

/** None for an account that may not read assets, which can still observe by time. */
async function eventsAt(client: AirflowClient, path: string): Promise<AssetEvent[]> {
  const reply = await client.send("GET", path);
  if (reply.status === 403) return [];
  if (!reply.ok) throw airflowError(reply, "list asset events");
  return tryParseJson<Record<string, AssetEvent[]>>(reply.text)?.[ASSETS[client.version].member] ?? [];
}

/** A run that assets triggered belongs where the runs that made them do, although those may end after midnight. */
async function belongsIn(
  window: Window,
  client: AirflowClient,
  dag: string,
  run: DagRun,
  depth = 0,
): Promise<boolean> {
  const { runType, upstream } = ASSETS[client.version];
  const due = dueTimeOf(run);
  if (run.run_type !== runType || !window.to || depth === LONGEST_CHAIN) return isWithin(due, window);
  if (!isWithin(due, { from: window.from })) return false;
  const events = await eventsAt(client, `${runPath(dag, run.dag_run_id)}/${upstream}`);
  let traced = false;
  for (const { source_dag_id: sourceDag, source_run_id: sourceRun } of events) {
    const source = sourceDag && sourceRun && (await client.run(sourceDag, sourceRun));
    if (source && (await belongsIn(window, client, sourceDag, source, depth + 1))) return true;
    traced ||= !!source;
  }
  return !traced && isWithin(due, window);
}

/** How many runs that began after the window are asked where they belong. */
const LATE_RUNS = 3;

/** The run that was due in the window. */
export async function findObservedRun(
  client: AirflowClient,
  dag: string,
  window: Window,
): Promise<DagRun | undefined> {
  const field = client.version === 3 ? "run_after" : "execution_date";
  const runs = await client.runs(dag, {
    order_by: `-${field}`,
    ...(client.version === 3 && { run_after_gte: window.from.toISOString() }),
    ...(window.to && { [`${field}_lte`]: window.to.toISOString() }),
  });
  const scheduled = runs.find((run) => run.run_type === "scheduled" && isWithin(dueTimeOf(run), window));
  if (scheduled) return scheduled;
  for (const run of runs) if (await belongsIn(window, client, dag, run)) return run;
  if (!window.to) return undefined;
  const late = { order_by: field, [`${field}_gte`]: window.to.toISOString(), limit: String(LATE_RUNS) };
  for (const run of await client.runs(dag, late))
    if (run.run_type === ASSETS[client.version].runType && (await belongsIn(window, client, dag, run)))
      return run;
  return undefined;
}

/** The run that an ad hoc parent's own Airflow run triggered through an asset. It began before this task could. */
export async function findTriggeredRun(
  client: AirflowClient,
  dag: string,
  parent: JobContext["parent"],
): Promise<DagRun | undefined> {
  for (const { output } of Object.values(parent?.tasks ?? {})) {
    if (!isJsonObject(output) || typeof output.dag !== "string" || typeof output.runId !== "string") continue;
    const query = new URLSearchParams({ source_dag_id: output.dag, source_run_id: output.runId }).toString();
    const events = await eventsAt(client, `${ASSETS[client.version].events}?${query}`);
    const made = events.flatMap((event) => event.created_dagruns ?? []).findLast((run) => run.dag_id === dag);
    if (made) return client.run(dag, (made.run_id ?? made.dag_run_id)!);
  }
  return undefined;
}
