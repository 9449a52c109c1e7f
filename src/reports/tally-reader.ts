import type { ChangeReader } from "../model/change.ts";
import { isFinalRun } from "../model/run.ts";

/** Hears only of finished runs that someone reruns or marks, so ordinary runs pay nothing for the reports. */
export const talliesReader: ChangeReader = {
  name: "tallies",
  wants: (change) => change.kind === "run" && change.previous !== null && isFinalRun(change.previous),
  urgent: true,
};
