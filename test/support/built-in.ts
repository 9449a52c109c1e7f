import { featuresWith, handlersOf } from "../../commands/index.ts";
import { EXTENSIONS } from "../../src/built-in.ts";
import { routesWith } from "../../src/interfaces/http/server.ts";

// The product as it is by default, with every extension on.
export const features = await featuresWith(EXTENSIONS);
export const verbs = features.flatMap((feature) => feature.verbs ?? []);
export const handlers = handlersOf(features);
export const routes = await routesWith(EXTENSIONS);
