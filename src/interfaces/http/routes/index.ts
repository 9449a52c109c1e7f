import type { Route } from "../route.ts";
import { accessRoutes } from "./access.ts";
import { alertRoutes } from "./alerts.ts";
import { controlRoutes } from "./control.ts";
import { jobRoutes } from "./jobs.ts";
import { marketRoutes } from "../../../markets/routes.ts";
import { pipelineRoutes } from "./pipelines.ts";
import { reportRoutes } from "./reports.ts";
import { runRoutes } from "./runs.ts";

/** By their heading in the OpenAPI document. Express tries them in order, so the busiest come first. */
export const routes: Record<string, Route[]> = {
  Runs: runRoutes,
  Pipelines: pipelineRoutes,
  "Events, partitions and pauses": controlRoutes,
  Markets: marketRoutes,
  Alerts: alertRoutes,
  Reports: reportRoutes,
  Jobs: jobRoutes,
  Access: accessRoutes,
};
