import { randomUUID } from "node:crypto";
import { until } from "../../harness/until.ts";
import type { Installation } from "../installation.ts";

/** Onboarded for real, so it has trips and a boundary. */
export const MARKET = "operator-0-city-0";

/** Starts a run that stays open, waiting for an approval, and returns its id. */
export async function heldRun({ api, number }: Installation): Promise<string> {
  const { id } = await api<{ id: string }>("POST", "/v1/pipelines/held/runs", {});
  const waiting = "select count(*) from tasks where run_id = $1 and waiting_for is not null";
  await until("a run to wait for its approval", () => number(waiting, [id]));
  return id;
}

/** Fails a run, which opens or joins an incident. */
export async function failure({ api, number }: Installation): Promise<{ run: string; incident: number }> {
  const { id: run } = await api<{ id: string }>("POST", "/v1/pipelines/fails-0/runs", {});
  const incidentOf = (): Promise<number> =>
    number("select incident_id from incident_runs where run_id = $1", [run]);
  await until("an incident", incidentOf);
  return { run, incident: await incidentOf() };
}

/** A failure whose incident is new, so that no earlier rerun has acknowledged it. */
export async function newFailure(installation: Installation): Promise<void> {
  const { incident } = await failure(installation);
  await installation.api("PATCH", `/v1/incidents/${incident}`, { close: true });
  await failure(installation);
}

/** Raises an alert from outside that holds a pipeline, and returns its incident. */
export async function outsideAlert({ api, number }: Installation): Promise<number> {
  const before = await number("select max(id) from incidents");
  await api("POST", "/v1/alerts", { key: randomUUID(), title: "WarehouseDown", status: "firing" });
  const opened = (): Promise<number> =>
    number("select max(incident_id) from holds where incident_id > $1", [before]);
  await until("an outside alert's hold", opened);
  return opened();
}
