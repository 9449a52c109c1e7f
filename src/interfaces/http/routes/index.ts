import type { Route } from "../route.ts";
import { accessRoutes } from "./access.ts";
import { alertRoutes } from "./alerts.ts";
import { controlRoutes } from "./control.ts";
import { jobRoutes } from "./jobs.ts";
import { pipelineRoutes } from "./pipelines.ts";
import { reportRoutes } from "./reports.ts";
import { runRoutes } from "./runs.ts";
import type { Extension } from "../../extension.ts";
import { scopesWith } from "../../../model/permissions.ts";

/** By their heading in the OpenAPI document. Express tries them in order, so the busiest come first. */
export async function routesWith(extensions: Extension[]): Promise<Record<string, Route[]>> {
  const added = await Promise.all(extensions.map(async (one) => [one.title, await one.routes()] as const));
  return {
    Runs: runRoutes,
    Pipelines: pipelineRoutes,
    "Events, partitions and pauses": controlRoutes,
    ...Object.fromEntries(added),
    Alerts: alertRoutes,
    Reports: reportRoutes(),
    Jobs: jobRoutes,
    Access: accessRoutes(scopesWith(extensions[0]?.partitionSet)),
  };
}
