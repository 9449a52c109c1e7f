import { createRequire } from "node:module";
import { join } from "node:path";
import { DashboardsApi } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/apis/DashboardsApi.js";
import { MonitorsApi } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/apis/MonitorsApi.js";
import type { Dashboard } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/models/Dashboard.js";
import type { Monitor } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/models/Monitor.js";
import { ObjectSerializer } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/models/ObjectSerializer.js";
import { messageOf, Refusal } from "../../model/errors.ts";
import type { Services } from "../../services.ts";
import { configurationFor, datadogUrl } from "./client.ts";
import { statusOf } from "./metric.ts";

export interface Installed {
  name: string;
  outcome: "created" | "updated";
}

const NOTIFY = "\n\nNotify: ";

/** The files are in Datadog's own JSON, so that they can be imported by hand too. The client wants its own shape. */
function shipped<Model>(file: string, model: string): Model {
  const require = createRequire(import.meta.url);
  const json: unknown = require(join(require.resolve("signalbox/package.json"), "../deploy/datadog", file));
  return ObjectSerializer.deserialize(json, model, "") as Model;
}

async function installDashboard(api: DashboardsApi): Promise<Installed> {
  const body = shipped<Dashboard>("dashboard.json", "Dashboard");
  const name = `Dashboard: ${body.title}`;
  for await (const { id, title } of api.listDashboardsWithPagination()) {
    if (title !== body.title) continue;
    await api.updateDashboard({ dashboardId: id!, body });
    return { name, outcome: "updated" };
  }
  await api.createDashboard({ body });
  return { name, outcome: "created" };
}

async function installMonitor(api: MonitorsApi, monitor: Monitor, notify: string[]): Promise<Installed> {
  const [known] = await api.listMonitors({ monitorTags: monitor.tags![0] });
  // Installing again without --notify must not leave a monitor that tells nobody.
  const handles = notify.length > 0 ? notify : (known?.message?.match(/(?<=^|\s)@\S+/g) ?? []);
  if (handles.length > 0) monitor.message += NOTIFY + handles.join(" ");
  if (known) await api.updateMonitor({ monitorId: known.id!, body: monitor });
  else await api.createMonitor({ body: monitor });
  return { name: `Monitor: ${monitor.name}`, outcome: known ? "updated" : "created" };
}

/** Creates the shipped dashboard and monitors, or updates them if they are there. */
export async function installInDatadog(env: Services["env"], notify: string[]): Promise<Installed[]> {
  const missing = ["DD_API_KEY", "DD_APP_KEY"].filter((name) => !env[name]);
  if (missing.length > 0) {
    throw new Refusal(
      "invalid",
      `Set ${missing.join(" and ")}. Installing takes an API key, and an application key that may read and write dashboards and monitors.`,
    );
  }
  const configuration = configurationFor(env);
  const handles = notify.map((handle) => (handle.startsWith("@") ? handle : `@${handle}`));
  const monitors = shipped<Monitor[]>("monitors.json", "Array<Monitor>");
  const installed: Installed[] = [];
  try {
    // Monitors first: they are what wakes someone, and must not depend on the dashboard being accepted.
    for (const monitor of monitors) {
      installed.push(await installMonitor(new MonitorsApi(configuration), monitor, handles));
    }
    return [...installed, await installDashboard(new DashboardsApi(configuration))];
  } catch (error) {
    const done =
      installed.length === monitors.length ? "The monitors are in place; the dashboard is not. " : "";
    const hint =
      statusOf(error) === 403 ? "Check DD_API_KEY, DD_APP_KEY and DD_SITE." : "It is safe to try again.";
    throw new Refusal(
      "unavailable",
      `Installing at ${datadogUrl(env)} failed: ${messageOf(error)}\n${done}${hint}`,
    );
  }
}
