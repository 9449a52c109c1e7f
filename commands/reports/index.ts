import type { Feature } from "../toolkit/feature.ts";
import { digestVerb, filterChoices, showBoard, showHome, todayVerb } from "./today.ts";
import { reportActions, reportVerb } from "./report.ts";

export const reportsFeature: Feature = {
  verbs: [todayVerb, digestVerb, reportVerb],
  actions: {
    "today.show": showBoard,
    "today.filter": showBoard,
    ...reportActions,
    "home.refresh": (context) => context.refreshHome(context.metadata),
  },
  options: { "today.filter": filterChoices },
  home: showHome,
};
