import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { startAirflow } from "../../scripts/platforms/airflow.ts";
import { markInPython } from "../harness/marks.ts";
import { until } from "../harness/until.ts";
import { atOnce, type Setting, type StartSystem } from "./system.ts";

// A task parses its whole file again, so each pipeline has a file of its own.
function dagFile(name: string, { marksPath, pipelines, python }: Setting): string {
  return `${markInPython(marksPath, python?.module)}
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, cross_downstream

name, done = "${name}", Asset("upstream-done")
with DAG(name, schedule=[done] if name == "downstream" else None):
    before = []
    for stage, width in enumerate(${JSON.stringify(pipelines[name])}):
        outlets = [done] if name == "upstream" else []
        row = [PythonOperator(task_id=f"t{stage}-{i}", python_callable=mark, outlets=outlets) for i in range(width)]
        cross_downstream(before, row)
        before = row
`;
}

/** Tuned Airflow with the LocalExecutor on Postgres. A dependant is scheduled on an asset. */
export const airflow: StartSystem = async (setting) => {
  const dagIds = Object.keys(setting.pipelines);
  const dags = Object.fromEntries(dagIds.map((name) => [`${name}.py`, dagFile(name, setting)]));
  const { folder, databaseUrl, python } = setting;
  // Every Airflow process imports this file as it starts, and the LocalExecutor forks its tasks from one of them.
  if (python?.preloaded)
    await writeFile(join(folder, "airflow_local_settings.py"), `import ${python.module}\n`);
  const env = python && { PYTHONPATH: [folder, ...python.path].join(":") };
  const server = await startAirflow({ dags, dagIds, databaseUrl, env });
  const openRuns = async (): Promise<number> =>
    (await server.api<{ total_entries: number }>("GET", "/dags/~/dagRuns?state=queued&state=running&limit=1"))
      .total_entries;
  return {
    home: server.home,
    submit: (pipeline, runs) =>
      atOnce(runs, () =>
        server.api("POST", `/dags/${pipeline}/dagRuns`, { dag_run_id: randomUUID(), logical_date: null }),
      ),
    settle: () => until("Airflow's runs to end", async () => (await openRuns()) === 0, 200),
    stop: () => server.stop(),
  };
};
