import type { ChangeReader } from "../../../model/change.ts";
import { isFinalRun } from "../../../model/run.ts";

export const progressReader: ChangeReader = {
  name: "progress",
  // Owners are told of a rerun however it was asked for, so an unwatched one must wake the duty too.
  wants: (change) =>
    change.watched ||
    (change.kind === "run" &&
      (change.origin === "rerun" || change.origin === "backfill") &&
      !isFinalRun(change.state)),
  urgent: true,
};
