import { isWithin, type Window } from "../remote/tracking.ts";
import { type AirflowClient, dagPath, type DagRun } from "./client.ts";

/** Airflow cuts a longer page down to this without saying so. */
const PAGE = 100;

/**
 * The run that was due in the window. Airflow 2 names a run after the start of its interval and runs it at the end,
 * so logical dates would be one interval off.
 */
export async function findObservedRun(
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
