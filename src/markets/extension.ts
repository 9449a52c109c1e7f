import type { Extension } from "../interfaces/extension.ts";
import { marketVerbs } from "./cli/verbs.ts";

export const markets: Extension = {
  name: "markets",
  title: "Markets",
  partitionSet: {
    name: "market",
    synonyms: ["city"],
    scope: "markets",
    pipelines: ["onboard-city", "mds-sync"],
  },
  cliVerbs: marketVerbs,
  settings: async () => (await import("./settings.ts")).marketSettings,
  pipelines: async () => (await import("./pipelines.ts")).marketPipelines,
  routes: async () => (await import("./routes.ts")).marketRoutes,
  slack: async () => (await import("../../commands/markets/index.ts")).marketsFeature,
  correction: async () => (await import("../../blocks/markets/retry-button.ts")).correctionOf,
  gauges: async (services, now) => (await import("./gauges.ts")).staleness(services, now),
};
