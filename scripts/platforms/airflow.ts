import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { randomBytes } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { cleanEnvironment } from "../../src/execution/jobs/process/task-process.ts";
import { freePort } from "../servers.ts";
import { condaEnvironment } from "./conda.ts";
import { startDaemon } from "./daemon.ts";

export interface AirflowOptions {
  /** Python source by file name. */
  dags: Record<string, string>;
  /** The start waits until Airflow has read these. */
  dagIds: string[];
  /** An empty Postgres database. SQLite is used without one, which is too slow to measure against. */
  databaseUrl?: string;
  /** More `AIRFLOW__SECTION__KEY` settings. */
  env?: Record<string, string>;
}

export interface Airflow {
  url: string;
  username: string;
  password: string;
  /** `AIRFLOW_HOME`, which is also the working folder of all its processes. */
  home: string;
  /** Calls `/api/v2` as the admin, and throws on an error status. */
  api<Reply>(method: string, path: string, body?: unknown): Promise<Reply>;
  stop(): Promise<void>;
}

const PACKAGES = ["python=3.13", "apache-airflow=3.1.8", "psycopg2", "asyncpg", "sqlalchemy<2.1"];

export const installAirflow = (): Promise<string> => condaEnvironment("airflow", PACKAGES);

/** How many tasks it runs at once. */
export const PARALLELISM = 16;

/** With its stock timing Airflow idles for a second between tasks, which would understate it eightfold. */
const TUNING = {
  AIRFLOW__CORE__PARALLELISM: String(PARALLELISM),
  AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG: "256",
  AIRFLOW__CORE__MAX_ACTIVE_RUNS_PER_DAG: "128",
  AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME: "0.05",
  AIRFLOW__SCHEDULER__MAX_TIS_PER_QUERY: "0",
  AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL: "1",
};

async function send<Reply>(url: string, method: string, body: unknown, token = ""): Promise<Reply> {
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`Airflow answered ${response.status} to ${method} ${url}: ${text}`);
  return JSON.parse(text || "null") as Reply;
}

/** A real Airflow 3 on loopback, with the LocalExecutor. */
export async function startAirflow({
  dags,
  dagIds,
  databaseUrl,
  env: extra,
}: AirflowOptions): Promise<Airflow> {
  const bin = await installAirflow();
  const home = await mkdtemp(join(tmpdir(), "signalbox-airflow-"));
  const port = String(await freePort());
  const url = `http://127.0.0.1:${port}`;
  const login = { username: "admin", password: randomBytes(12).toString("hex") };
  await mkdir(join(home, "dags"));
  for (const [name, source] of Object.entries(dags)) await writeFile(join(home, "dags", name), source);
  await writeFile(join(home, "passwords.json"), JSON.stringify({ admin: login.password }));
  const env = {
    ...cleanEnvironment(),
    PATH: `${bin}:${process.env.PATH}`,
    SCARF_ANALYTICS: "false",
    DO_NOT_TRACK: "1",
    AIRFLOW_HOME: home,
    AIRFLOW__CORE__EXECUTOR: "LocalExecutor",
    AIRFLOW__CORE__LOAD_EXAMPLES: "false",
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false",
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: "admin:admin",
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: join(home, "passwords.json"),
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: `${url}/execution/`,
    AIRFLOW__API__BASE_URL: url,
    AIRFLOW__API_AUTH__JWT_SECRET: randomBytes(64).toString("hex"),
    ...(databaseUrl && {
      AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: databaseUrl.replace(/^\w+:/, "postgresql+psycopg2:"),
    }),
    ...TUNING,
    ...extra,
  };
  const airflow = join(bin, "airflow");
  await execa(airflow, ["db", "migrate"], { env, extendEnv: false });
  const server = startDaemon([airflow, "api-server", "--host", "127.0.0.1", "--port", port], home, env);
  const scheduler = startDaemon([airflow, "scheduler", "--skip-serve-logs"], home, env);
  const processor = startDaemon([airflow, "dag-processor"], home, env);

  let token = "";
  const api: Airflow["api"] = (method, path, body) => send(`${url}/api/v2${path}`, method, body, token);
  async function stop(): Promise<void> {
    await Promise.all([server, scheduler, processor].map((daemon) => daemon.stop()));
    await rm(home, { recursive: true, force: true });
  }
  try {
    await server.until(async () => {
      token = (await send<{ access_token: string }>(`${url}/auth/token`, "POST", login)).access_token;
      return true;
    });
    for (const id of dagIds) await processor.until(() => api("GET", `/dags/${id}`));
    await scheduler.until(async () => {
      const health = await api<{ scheduler: { status: string } }>("GET", "/monitor/health");
      return health.scheduler.status === "healthy";
    });
  } catch (error) {
    await stop();
    throw error;
  }
  return { url, ...login, home, api, stop };
}
