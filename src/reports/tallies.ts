// Reports cannot count millions of runs on demand, and the engine must not count for them. So finished runs are added
// to tallies here, afterwards, and the `*_counts` views add the few runs that are not in the tallies yet.
import type { ChangeReader } from "../model/change.ts";
import { isFinalRun } from "../model/run.ts";
import type { Database } from "../platform/storage/database.ts";
import { claimChanges } from "../scheduler/tables/changes.ts";
import { addToTallies, lockMark, takeOutOfTallies } from "./tables/tallies/write.ts";

const IDS_IN_STEP = 10_000;

/** Adds one step's worth of finished runs to the tallies. True if more are left. */
export async function tallyFinishedRuns(db: Database): Promise<boolean> {
  return db.transaction(async (tx) => {
    const { throughId, lastId } = await lockMark(tx);
    const upTo = Math.max(throughId, Math.min(lastId, throughId + IDS_IN_STEP));
    await addToTallies(tx, throughId, upTo);
    return upTo < lastId;
  });
}

/** Takes rerun and marked runs out of the tallies. Call it before reading the counts. */
export async function untallyChangedRuns(db: Database): Promise<void> {
  for (let more = true; more;) {
    more = await db.transaction(async (tx) => {
      const claimed = await claimChanges(tx, talliesReader.name);
      if (claimed.changes.length === 0) return false;
      const { throughId } = await lockMark(tx);
      const runIds = claimed.changes.map((change) => change.runId);
      await takeOutOfTallies(tx, runIds, throughId);
      return claimed.more;
    });
  }
}

/** Is told only of finished runs that someone reruns or marks, so ordinary runs pay nothing for the reports. */
export const talliesReader: ChangeReader = {
  name: "tallies",
  wants: (change) => change.kind === "run" && change.previous !== null && isFinalRun(change.previous),
  urgent: true,
};
