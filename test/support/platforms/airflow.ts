import { z } from "zod";
import type { Clock } from "../../../src/model/clock.ts";
import { type Answer, type Call, type RemoteJob, StandIn } from "./stand-in.ts";

interface Run {
  dag: string;
  job: RemoteJob;
  type: "manual" | "scheduled" | "asset_triggered" | "dataset_triggered";
  logicalDate: string | null;
  dueAt: Date;
  tasks: number;
  clears?: number;
  /** The run whose asset triggered it. */
  source?: { dag: string; id: string };
  /** Marked failed, and running its teardown. */
  tearingDown?: boolean;
}

const DAY = 86_400_000;
const START_DATE = "2020-01-01";
const date = z.iso.datetime({ offset: true });
const runFields = {
  dag_run_id: z
    .string()
    .max(250)
    .regex(/^[\w.~:+-]+$/),
  conf: z.record(z.string(), z.json()),
  data_interval_start: date.optional(),
  data_interval_end: date.optional(),
};
const TRIGGER = {
  2: z.strictObject({ ...runFields, logical_date: date.optional() }),
  3: z.strictObject({ ...runFields, logical_date: date.nullable() }),
};
const LIST_KEYS = {
  2: ["order_by", "limit", "execution_date_gte", "execution_date_lte"],
  3: ["order_by", "limit", "run_after_gte", "run_after_lte", "logical_date_gte", "logical_date_lte"],
};

function problem(status: number, detail: unknown): Answer {
  return { status, body: { detail } };
}

/** Airflow's REST API, as version 2 or 3 has it. */
export class AirflowStandIn extends StandIn {
  readonly version: 2 | 3;
  readonly dags = new Map<string, { paused: boolean; schedule?: string; teardown?: boolean }>([
    ["nightly", { paused: false }],
  ]);
  readonly runs = new Map<string, Run>();
  password = "airflow-password";
  /** Raising it expires every token issued so far. */
  tokenSeries = 1;
  /** What a gateway in front of it wants in `x-gateway-key`. */
  gatewayKey: string | undefined;

  constructor(version: 2 | 3, clock?: Clock) {
    super(clock);
    this.version = version;
  }

  get connection(): object {
    return {
      type: "airflow",
      url: this.url,
      version: this.version,
      username: "bot",
      password: this.password,
    };
  }

  /** A daily run that Airflow's own scheduler starts. Version 2 names it after the day before. */
  schedule(dag: string, due: string): RemoteJob {
    const dueAt = new Date(due);
    const logicalDate = new Date(dueAt.getTime() - (this.version === 2 ? DAY : 0)).toISOString();
    const id = `scheduled__${logicalDate}`;
    const job = this.begin(undefined, id, id, {});
    this.runs.set(`${dag}/${id}`, { dag, job, type: "scheduled", logicalDate, dueAt, tasks: 1 });
    return job;
  }

  /** A run that an asset of another run triggers. */
  triggerByAsset(dag: string, at: string, source: Run["source"]): RemoteJob {
    const job = this.begin(undefined, `asset__${at}`, at, {});
    const type = this.version === 3 ? "asset_triggered" : "dataset_triggered";
    this.runs.set(`${dag}/${job.id}`, {
      dag,
      job,
      type,
      logicalDate: null,
      dueAt: new Date(at),
      tasks: 1,
      source,
    });
    return job;
  }

  protected answer(call: Call): Answer {
    if (call.path === "/webtoken/prod") return { body: { WebToken: "web-token" } };
    if (this.gatewayKey && call.headers["x-gateway-key"] !== this.gatewayKey) return problem(403, "No key");
    if (call.path === `${this.version === 3 ? "/pluginsv2" : ""}/aws_mwaa/login`) {
      if (call.body !== "token=web-token") return problem(403, "Forbidden");
      const cookie = `${this.version === 3 ? "_token" : "session"}=jwt-${this.tokenSeries}; Path=/`;
      return { status: 302, headers: { "set-cookie": ["balancer=1; Path=/", cookie] as never } };
    }
    if (call.path === "/auth/token" && this.version === 3) {
      const right = JSON.parse(call.body).password === this.password;
      return right
        ? { status: 201, body: { access_token: `jwt-${this.tokenSeries}` } }
        : problem(401, "Invalid credentials");
    }
    const [, api, version, noun, dag, , runId, ...rest] = call.path.split("/").map(decodeURIComponent);
    if (api !== "api" || version !== `v${this.version - 1}`) return { status: 404, body: "Not Found" };
    const expected =
      this.version === 3 ? `Bearer jwt-${this.tokenSeries}` : `Basic ${btoa(`bot:${this.password}`)}`;
    const signedIn =
      [expected, `Bearer jwt-${this.tokenSeries}`].includes(call.headers.authorization!) ||
      (this.version === 2 && call.headers.cookie?.includes(`session=jwt-${this.tokenSeries}`));
    if (!signedIn) return problem(401, "Not authenticated");
    if (noun === "version") return { body: { version: `${this.version}.0.0` } };
    if (!dag) return { body: { dags: [], total_entries: this.dags.size } };
    const found = this.dags.get(dag);
    if (!found) return problem(404, `DAG with dag_id: '${dag}' not found`);
    if (runId) return this.#aboutRun(call, this.runs.get(`${dag}/${runId}`), rest);
    if (call.path.endsWith("/dagRuns"))
      return call.method === "POST" ? this.#trigger(call, dag) : this.#list(call, dag);
    if (call.method === "PATCH") found.paused = JSON.parse(call.body).is_paused;
    const schedule = {
      [this.version === 3 ? "timetable_summary" : "schedule_interval"]: found.schedule ?? null,
    };
    return { body: { dag_id: dag, is_paused: found.paused, ...schedule } };
  }

  #trigger(call: Call, dag: string): Answer {
    const { data, error } = TRIGGER[this.version].safeParse(JSON.parse(call.body));
    if (error) return this.refuse(error.message, problem(this.version === 3 ? 422 : 400, "Bad request"));
    const { dag_run_id: id, conf } = data;
    const logicalDate = data.logical_date ? new Date(data.logical_date).toISOString() : null;
    const taken =
      logicalDate &&
      [...this.runs.values()].some((run) => run.dag === dag && run.logicalDate === logicalDate);
    if (taken || this.runs.has(`${dag}/${id}`))
      return problem(409, { reason: "Unique constraint violation" });
    const job = this.begin(call, id, id, conf);
    const tasks = logicalDate && logicalDate < START_DATE ? 0 : 1;
    if (tasks === 0) this.succeed(job);
    const run: Run = { dag, job, type: "manual", logicalDate, dueAt: job.createdAt, tasks };
    this.runs.set(`${dag}/${id}`, run);
    return { body: this.#describe(run) };
  }

  #list({ query }: Call, dag: string): Answer {
    const unknown = [...query.keys()].find((key) => !LIST_KEYS[this.version].includes(key));
    if (unknown) return this.refuse(unknown, problem(400, `Extra query parameter ${unknown}`));
    const field =
      this.version === 2 ? "execution_date" : query.has("logical_date_gte") ? "logical_date" : "run_after";
    const runs = [...this.runs.values()]
      .filter((run) => run.dag === dag)
      .map((run) => this.#describe(run))
      .filter(
        (run) =>
          run[field]! >= (query.get(`${field}_gte`) ?? "") &&
          run[field]! <= (query.get(`${field}_lte`) ?? "9"),
      )
      .sort((a, b) => b[field]!.localeCompare(a[field]!));
    if (!query.get("order_by")?.startsWith("-")) runs.reverse();
    return { body: { dag_runs: runs, total_entries: runs.length } };
  }

  #describe({ job, type, logicalDate, dueAt, clears = 0 }: Run): Record<string, any> {
    const due = dueAt.toISOString();
    return {
      dag_run_id: job.id,
      state: { running: "running", succeeded: "success", failed: "failed", stopped: "failed" }[job.state],
      run_type: type,
      conf: job.input,
      end_date: job.state === "running" ? null : new Date(dueAt.getTime() + clears * 1000).toISOString(),
      logical_date: logicalDate,
      data_interval_end: due,
      ...(this.version === 3 ? { run_after: due } : { execution_date: logicalDate ?? due }),
    };
  }

  #aboutRun(call: Call, run: Run | undefined, [tasks, task]: string[]): Answer {
    if (!run) return problem(404, "DagRun not found");
    if (call.method === "DELETE") {
      this.runs.delete(`${run.dag}/${run.job.id}`);
      return { status: 204, body: "" };
    }
    if (tasks?.startsWith("upstream")) {
      const events = [{ source_dag_id: run.source!.dag, source_run_id: run.source!.id }];
      return { body: { [this.version === 3 ? "asset_events" : "dataset_events"]: events } };
    }
    if (tasks === "clear") {
      if (JSON.parse(call.body).dry_run !== false) return { body: { task_instances: [] } };
      run.clears = (run.clears ?? 0) + 1;
      if (run.tasks > 0) run.job = this.begin(call, run.job.id, `${run.job.id} ${run.clears}`, run.job.input);
      return { body: this.#describe(run) };
    }
    if (task) return this.#log(call, run.job);
    if (tasks) {
      const count = call.query.get("state") === "failed" && run.job.state !== "failed" ? 0 : run.tasks;
      const instances = [{ task_id: "load", try_number: 1, map_index: -1 }].slice(0, count);
      return { body: { task_instances: instances, total_entries: count } };
    }
    if (call.method === "PATCH") {
      if (call.body !== '{"state":"failed"}') return this.refuse(call.body, problem(422, "Bad state"));
      // As in Airflow, even if it had succeeded.
      if (this.dags.get(run.dag)!.teardown) run.tearingDown = true;
      else run.job.state = "stopped";
    }
    return { body: this.#describe(run) };
  }

  #log({ headers }: Call, { error }: RemoteJob): Answer {
    if (this.version === 2) {
      const frames =
        'Traceback (most recent call last):\n  File "nightly.py", line 9, in load\n    connect()';
      return {
        body: `[2027-03-05] INFO - loading\n[2027-03-05] ERROR - Task failed with exception\n${frames}\nOSError: ${error}\n`,
      };
    }
    if (headers.accept !== "application/x-ndjson")
      return this.refuse(`Accept: ${headers.accept}`, { status: 406 });
    const timestamp = this.clock.now();
    const entries = [
      { event: "::group::Log message source details" },
      { timestamp, event: "loading" },
      {
        timestamp,
        event: "Task failed with exception",
        error_detail: [{ exc_type: "OSError", exc_value: error }],
      },
    ];
    return { body: entries.map((entry) => JSON.stringify(entry)).join("\n") };
  }
}
