// The demo's monitoring system. While `warehouse-outage` runs, it tells Signalbox what Alertmanager would.
import { setTimeout as sleep } from "node:timers/promises";
import { apiClient } from "../../src/interfaces/cli/client.ts";
import { SECOND } from "../../src/model/clock.ts";
import { type Actor, SYSTEM } from "../../src/model/permissions.ts";
import { trigger } from "../../src/operations/runs/trigger.ts";
import type { Local } from "./local.ts";

/** The examples' `warehouse` job type fails the first try of what this starts. */
const CAUGHT_OUT: Actor = { kind: "system", id: "outage" };

function notification(status: "firing" | "resolved", startsAt: Date, now: Date): object {
  const labels = { alertname: "WarehouseDown", severity: "critical", instance: "warehouse-2:5432" };
  const annotations = { summary: "The warehouse refuses connections" };
  const endsAt = status === "resolved" ? now : undefined;
  return { groupKey: "warehouse", status, alerts: [{ status, labels, annotations, startsAt, endsAt }] };
}

/** Runs until the signal. */
export async function monitorWarehouse({ app, token }: Local, signal: AbortSignal): Promise<void> {
  const { services } = app;
  const api = apiClient(app.url, token);
  const send = (status: "firing" | "resolved", since: Date): Promise<unknown> =>
    api.post("/v1/alerts/alertmanager", notification(status, since, services.clock.now()));
  const start = (actor: Actor, pipelines: string[]): Promise<unknown> =>
    Promise.all(pipelines.map((pipeline) => trigger(services, actor, { pipeline })));
  // The last demo may have been stopped in the middle of an outage.
  let since = (await services.engine.catalog()).holds.length > 0 ? services.clock.now() : undefined;
  while (await sleep(SECOND, true, { signal }).catch(() => false)) {
    const query = { pipeline: "warehouse-outage", state: "running" };
    const isDown = (await api.get<{ runs: unknown[] }>("/v1/runs", query)).runs.length > 0;
    if (isDown && !since) {
      since = services.clock.now();
      await start(CAUGHT_OUT, ["demand-model", "revenue-daily"]);
      // Long enough for those to begin, and too short for them to end.
      await sleep(SECOND);
      await send("firing", since);
      await start(SYSTEM, ["fleet-health", "ingest-hourly"]);
    } else if (!isDown && since) {
      await send("resolved", since);
      since = undefined;
    }
  }
}
