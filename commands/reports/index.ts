import type { Feature } from "../toolkit/feature.ts";
import { digestVerb } from "./digest.ts";
import { showHome } from "./home.ts";
import { reportVerb, sendCsv, showReport, turnReport } from "./report.ts";
import { showBoard, filterChoices, todayVerb } from "./today.ts";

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
