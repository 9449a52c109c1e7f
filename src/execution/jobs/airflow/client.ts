import type { ConnectionContext } from "../../../definitions/job-type.ts";
import { PermanentError } from "../../../model/errors.ts";
import { type JsonObject, stringifyJson, tryParseJson } from "../../../model/json.ts";
import { below, type Reply, request } from "../../../platform/http-client.ts";
import type { AirflowConnection } from "./connection.ts";
import { airflowError } from "./errors.ts";
import { sendSignedIn } from "./sign-in.ts";

/** Airflow cuts a longer page down to this without saying so. */
const PAGE = 100;

interface Dag {
  is_paused: boolean;
  /** Its schedule in Airflow 3, if it has one. */
  timetable_summary?: string | null;
  /** The same in Airflow 2. */
  schedule_interval?: unknown;
}

export interface DagRun {
  dag_run_id: string;
  state: "queued" | "running" | "success" | "failed";
  run_type: string;
  run_after?: string;
  execution_date?: string;
  logical_date?: string | null;
  data_interval_end: string | null;
  end_date?: string | null;
  conf?: JsonObject | null;
}

export function hasEnded(run: DagRun): boolean {
  return run.state === "success" || run.state === "failed";
}

export class AirflowClient {
  readonly version: 2 | 3;
  readonly #connection: AirflowConnection;
  readonly #context: ConnectionContext;

  constructor(connection: AirflowConnection, context: ConnectionContext) {
    this.#context = context;
    this.#connection = connection;
    this.version = connection.version ?? 3;
  }

  linkTo(dag: string, runId?: string): string {
    const run = this.version === 3 ? "/runs/" : "/grid?dag_run_id=";
    const path = `/dags/${encodeURIComponent(dag)}${runId ? run + encodeURIComponent(runId) : ""}`;
    return below(this.#connection.url, path).href;
  }

  async send(method: string, path: string, body?: unknown, accept = "application/json"): Promise<Reply> {
    const url = below(this.#connection.url, `/api/v${this.version - 1}${path}`);
    return sendSignedIn(this.#connection, this.#context, (credentials) => {
      const headers = { accept, "content-type": "application/json", ...credentials };
      return request(url, { method, headers, body: stringifyJson(body) });
    });
  }

  /** Undefined when Airflow says that it has no such thing. A 404 from a proxy in front of it is an outage. */
  async find<Body>(path: string, doing: string): Promise<Body | undefined> {
    const reply = await this.send("GET", path);
    const body = tryParseJson<Body & { detail?: unknown }>(reply.text);
    if (reply.status === 404 && body?.detail !== undefined) return undefined;
    if (reply.status === 404 && !body)
      throw new Error(
        `Airflow ${this.version}'s API is not at ${this.#connection.url}. Check the url and version`,
      );
    if (!reply.ok) throw airflowError(reply, doing);
    if (!body) throw new Error(`What answers at ${this.#connection.url} is not Airflow's API`);
    return body;
  }

  /** Every page of a list, whose items are under `member`. */
  async all<Item>(path: string, member: string, doing: string): Promise<Item[]> {
    const items: Item[] = [];
    for (;;) {
      const paged = `${path}${path.includes("?") ? "&" : "?"}limit=${PAGE}&offset=${items.length}`;
      const page = await this.find<Record<string, unknown>>(paged, doing);
      const more = (page?.[member] ?? []) as Item[];
      items.push(...more);
      if (more.length === 0 || items.length >= Number(page?.total_entries)) return items;
    }
  }

  async dag(dag: string): Promise<Dag> {
    const found = await this.find<Dag>(dagPath(dag), `show the DAG ${dag}`);
    if (!found) throw new PermanentError(`Airflow has no DAG "${dag}".`);
    return found;
  }

  run(dag: string, runId: string): Promise<DagRun | undefined> {
    return this.find<DagRun>(runPath(dag, runId), "show the run");
  }

  async runs(dag: string, query: Record<string, string>): Promise<DagRun[]> {
    const search = new URLSearchParams({ limit: String(PAGE), ...query }).toString();
    const page = await this.find<{ dag_runs: DagRun[] }>(
      `${dagPath(dag)}/dagRuns?${search}`,
      "list its runs",
    );
    return page?.dag_runs ?? [];
  }
}

export function dagPath(dag: string): string {
  return `/dags/${encodeURIComponent(dag)}`;
}

export function runPath(dag: string, runId: string): string {
  return `${dagPath(dag)}/dagRuns/${encodeURIComponent(runId)}`;
}
