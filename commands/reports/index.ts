import type { Feature } from "../toolkit/feature.ts";
import { digestVerb, filterChoices, showBoard, showHome, todayVerb } from "./today.ts";
import { reportVerb, sendCsv, showReport, turnReport } from "./report.ts";

export const reportsFeature: Feature = {
  verbs: [todayVerb, digestVerb, reportVerb],
  actions: {
    "today.show": showBoard,
    "today.filter": showBoard,
    "report.show": showReport,
    "report.turn": turnReport,
    "report.csv": sendCsv,
    "home.refresh": (context) => context.refreshHome(context.metadata),
  },
  options: { "today.filter": filterChoices },
  home: showHome,
};
