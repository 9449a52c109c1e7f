import type { ActionContext, ProgressExtension, Verb } from "./toolkit/feature.ts";
import type { Handlers } from "../src/interfaces/slack/listeners.ts";
import { alertsFeature } from "./alerts/index.ts";
import { approvalsFeature } from "./approvals/index.ts";
import { dispatch } from "./dispatch.ts";
import { marketsFeature } from "./markets/index.ts";
import { reportsFeature } from "./reports/index.ts";
import { runsFeature } from "./runs/index.ts";
import { showPrivately } from "./runs/show-privately.ts";
import { staleFeature } from "./runs/stale.ts";

export const features = [
  runsFeature,
  staleFeature,
  alertsFeature,
  reportsFeature,
  marketsFeature,
  approvalsFeature,
];

export const verbs: Verb[] = features.flatMap((feature) => feature.verbs ?? []);

export const progressExtensions: ReadonlyMap<string, ProgressExtension> = new Map(
  features.flatMap((feature) => Object.entries(feature.progress ?? {})),
);

/** App Home has no channel, so a plain reply would go to the person's direct messages, out of their sight. */
function answeringInHome(context: ActionContext): ActionContext {
  if (context.surface !== "home") return context;
  return { ...context, reply: (answer) => showPrivately(context, "Signalbox", async () => answer) };
}

export const handlers: Handlers = {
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
