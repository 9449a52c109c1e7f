import { once } from "node:events";
import type { AddressInfo } from "node:net";
import express from "express";
import { moment } from "./project/journal.ts";

export interface RemoteJob {
  ticket: string;
  began: number;
  ended: number;
}

export interface Platform {
  url: string;
  /** By the id that Signalbox chose. */
  jobs: Map<string, RemoteJob>;
  close(): void;
}

const JOB_TAKES = 1200;
/** A worker that dies meanwhile has started a job that it never hears of. */
const REPLY_TAKES = 300;

/** As much of Airflow's API as a run that succeeds needs. It keeps its own record of what was started. */
export async function startPlatform(): Promise<Platform> {
  const jobs = new Map<string, RemoteJob>();
  const dag = "/api/v2/dags/work";
  const server = express()
    .get(dag, (_request, response) => response.json({ is_paused: false }))
    .post(`${dag}/dagRuns`, express.json(), (request, response) => {
      const { dag_run_id: id, conf } = request.body as { dag_run_id: string; conf: { ticket: string } };
      if (jobs.has(id)) return void response.status(409).json({ detail: "It exists." });
      jobs.set(id, { ticket: conf.ticket, began: moment(), ended: moment() + JOB_TAKES });
      setTimeout(() => response.json({ dag_run_id: id, state: "queued" }), REPLY_TAKES);
    })
    .get(`${dag}/dagRuns/:id`, ({ params: { id } }, response) => {
      const job = jobs.get(id);
      if (job) response.json({ dag_run_id: id, state: moment() > job.ended ? "success" : "running" });
      else response.status(404).json({ detail: "No such run." });
    })
    .get(`${dag}/dagRuns/:id/taskInstances`, (_request, response) => response.json({ total_entries: 1 }))
    .listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    jobs,
    close: () => server.close().closeAllConnections(),
  };
}
