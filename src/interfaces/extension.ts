import type { Correction } from "../../blocks/alerts/correction.ts";
import type { Feature } from "../../commands/toolkit/feature.ts";
import type { ExtensionDefinitions } from "../definitions/project.ts";
import type { GaugeSource } from "../reports/metrics/gauges.ts";
import type { CliVerb } from "./cli/verb.ts";
import type { ConsolePart } from "./console/view.ts";
import type { Route } from "./http/route.ts";

/** An optional part of the product, listed in `src/built-in.ts`. Each function loads its part at first use. */
export interface Extension extends ExtensionDefinitions {
  /** Its heading in the command line's help and in the OpenAPI document. */
  title: string;
  cliVerbs: CliVerb[];
  routes: () => Promise<Route[]>;
  console: () => Promise<ConsolePart>;
  slack: () => Promise<Feature>;
  correction: () => Promise<Correction>;
  gauges: GaugeSource;
}
