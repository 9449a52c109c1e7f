import type { Route } from "../route.ts";
import { alertRoutes } from "./alerts.ts";
import { jobRoutes } from "./jobs.ts";
import { marketRoutes } from "./markets.ts";
import { reportRoutes } from "./reports.ts";

/** By their heading in the OpenAPI document. Express tries them in order, so the busiest come first. */
export const routes: Record<string, Route[]> = {
  Markets: marketRoutes,
  Alerts: alertRoutes,
  Reports: reportRoutes,
  Jobs: jobRoutes,
};
