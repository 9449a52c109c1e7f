import type { ActionContext, Feature, Handlers } from "./toolkit/feature.ts";
import { incidentsFeature } from "./alerts/incidents.ts";
import { muteFeature } from "./alerts/mute.ts";
import { subscribeFeature } from "./alerts/subscribe.ts";
import { subscriptionsFeature } from "./alerts/subscriptions.ts";
import { approvalsFeature } from "./approvals/index.ts";
import { dispatch } from "./dispatch.ts";
import { projectsFeature } from "./projects/index.ts";
import { reportsFeature } from "./reports/index.ts";
import { runsFeature } from "./runs/index.ts";
import { showPrivately } from "./toolkit/answers.ts";
import { staleFeature } from "./runs/stale.ts";
import type { Services } from "../src/services.ts";
import { consoleFeature } from "./console.ts";

const alertsFeatures = [subscribeFeature, subscriptionsFeature, muteFeature, incidentsFeature];
export const coreFeatures = [
  runsFeature,
  staleFeature,
  ...alertsFeatures,
  reportsFeature,
  approvalsFeature,
  consoleFeature,
  projectsFeature,
];

export async function featuresWith(extensions: Services["extensions"]): Promise<Feature[]> {
  return [...coreFeatures, ...(await Promise.all(extensions.map((extension) => extension.slack())))];
}

/** App Home has no channel, so a plain reply would go to the person's direct messages, out of their sight. */
function answeringInHome(context: ActionContext): ActionContext {
  if (context.surface !== "home") return context;
  return { ...context, reply: (answer) => showPrivately(context, "Signalbox", async () => answer) };
}

export function handlersOf(features: Feature[]): Handlers {
  const verbs = features.flatMap((feature) => feature.verbs ?? []);
  return {
    command: (context, command, text) => dispatch(verbs, context, command, text),
    actions: Object.assign(
      {
        verb: (context) => dispatch(verbs, answeringInHome(context), "/pipelines", context.value),
      } satisfies Handlers["actions"],
      ...features.map((feature) => feature.actions),
    ),
    views: Object.assign({}, ...features.map((feature) => feature.views)),
    options: Object.assign({}, ...features.map((feature) => feature.options)),
    home: features.find((feature) => feature.home)?.home,
  };
}
