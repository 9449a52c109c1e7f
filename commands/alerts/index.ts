import type { Feature } from "../toolkit/feature.ts";
import { incidentsFeature } from "./incidents.ts";
import { muteFeature } from "./mute.ts";
import { subscribeFeature } from "./subscribe.ts";
import { subscriptionsFeature } from "./subscriptions.ts";

const parts = [subscribeFeature, subscriptionsFeature, muteFeature, incidentsFeature];

export const alertsFeature: Feature = {
  verbs: parts.flatMap(({ verbs = [] }) => verbs),
  actions: Object.assign({}, ...parts.map(({ actions }) => actions)),
  views: Object.assign({}, ...parts.map(({ views }) => views)),
  options: subscribeFeature.options,
};
