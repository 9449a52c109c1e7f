import { type AirflowClient, dagPath } from "../../../execution/jobs/airflow/client.ts";

/** What triggers a DAG. Airflow 2 gives an asset as its bare URI. */
export type AssetExpression =
  | string
  | {
      all?: AssetExpression[];
      any?: AssetExpression[];
      asset?: { uri: string; name?: string };
      asset_ref?: { uri?: string; name?: string };
      alias?: string | { name: string };
    };

/** A DAG's details, with the fields of Airflow 2 and 3 together. */
export interface Dag {
  dag_id: string;
  is_paused: boolean;
  description?: string | null;
  owners?: string[];
  owner_links?: Record<string, string> | null;
  tags?: { name: string }[] | null;
  timezone?: string | null;
  end_date?: string | null;
  timetable_summary?: string | null;
  schedule_interval?: { __type: string; value?: string; days?: number; seconds?: number } | null;
  next_dagrun_run_after?: string | null;
  next_dagrun_create_after?: string | null;
  asset_expression?: AssetExpression | null;
  dataset_expression?: AssetExpression | null;
}

export interface Asset {
  uri: string;
  name?: string;
  producing_tasks: { dag_id: string }[];
}

export interface Inventory {
  dags: Dag[];
  assets: Asset[];
  /** The ids of the paused DAGs that were left out. */
  paused: string[];
}

/** Enough to hide the round trips, and too few to strain a web server. */
const AT_ONCE = 4;

/** Only reads. Airflow leaves out by itself the DAGs whose files are gone. */
export async function readAirflow(client: AirflowClient, withPaused: boolean): Promise<Inventory> {
  const listed = await client.all<Dag>("/dags?order_by=dag_id", "dags", "list its DAGs");
  const wanted = listed.filter((dag) => withPaused || !dag.is_paused);
  const dags: Dag[] = [];
  for (let from = 0; from < wanted.length; from += AT_ONCE) {
    const details = wanted.slice(from, from + AT_ONCE).map(async (dag) => ({
      ...dag,
      ...(await client.find<Dag>(`${dagPath(dag.dag_id)}/details`, `show the DAG ${dag.dag_id}`)),
    }));
    dags.push(...(await Promise.all(details)));
  }
  const noun = client.version === 3 ? "assets" : "datasets";
  const usesAssets = dags.some((dag) => dag.asset_expression ?? dag.dataset_expression);
  return {
    dags,
    assets: usesAssets ? await client.all<Asset>(`/${noun}`, noun, `list its ${noun}`) : [],
    paused: withPaused ? [] : listed.filter((dag) => dag.is_paused).map((dag) => dag.dag_id),
  };
}
