import { button, context } from "../../blocks/layout.ts";
import { SHOW_ACTION } from "../../blocks/markets/market-list.ts";
import {
  boundaryButtons,
  boundaryPicture,
  dataQuality,
  mapLink,
  marketTitle,
  provisionalNote,
  uncheckedPositions,
} from "../../blocks/markets/market.ts";
import { retryButton, STEPS_THAT_JUDGE_FIELDS } from "../../blocks/markets/retry-button.ts";
import { verbButton } from "../../blocks/run-buttons.ts";
import { cityOf, getMarket, keyOnboardedBy } from "../../src/markets/operations/read.ts";
import { countSyncingEarly, loadMarket, marketsUnchecked } from "../../src/markets/tables/markets.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { isFinalRun, type Run } from "../../src/model/run.ts";
import { count, plural } from "../../src/model/text/words.ts";
import type { Sql } from "../../src/platform/storage/database.ts";
import { loadTasksOfRuns } from "../../src/scheduler/tables/tasks/load.ts";
import type { ProgressExtension } from "../toolkit/feature.ts";

export const labelOfOnboarding = (run: Run): string => marketTitle(cityOf(run));

async function needCorrecting(sql: Sql, runIds: number[]): Promise<boolean> {
  const tasks = await loadTasksOfRuns(sql, runIds);
  const stuck = tasks.filter(
    ({ name, state, attempts }) =>
      state === "failed" && attempts === 1 && STEPS_THAT_JUDGE_FIELDS.includes(name),
  );
  return new Set(stuck.map(({ runId }) => runId)).size === runIds.length;
}

/** What an onboarding's progress message shows beyond its tasks: the boundary once there is one, the way out when failed. */
export const onboardingProgress: ProgressExtension = async (services, { runs, finished }) => {
  const failed = runs.filter(({ state }) => state === "failed" || state === "cancelled").map(({ id }) => id);
  const hideRerun = failed.length > 0 && (await needCorrecting(services.db, failed));
  const buttons = failed.length > 0 ? [retryButton(failed, hideRerun ? "primary" : undefined)] : [];
  const open = runs.filter(({ state }) => !isFinalRun(state));
  const early = await countSyncingEarly(services.db, open.map(keyOnboardedBy));
  const [run] = runs;
  if (!run || runs.length > 1) {
    if (finished || early > 0) buttons.push(verbButton("Markets", "markets"));
    const done = finished ? runs.filter(({ state }) => state === "succeeded") : [];
    const unchecked = await marketsUnchecked(services.db, done.map(keyOnboardedBy));
    return {
      blocks: [
        early > 0 &&
          context(
            `Syncing already: ${count(early)} of the ${count(open.length)} still loading. Their boundaries are provisional, and their pipelines start once their history is in.`,
          ),
        unchecked.length > 0 && uncheckedPositions(unchecked),
      ],
      title: `Onboarding ${plural(runs.length, "city", "cities")}`,
      labelOf: labelOfOnboarding,
      hideRerun,
      buttons,
    };
  }

  const title = `Onboarding ${labelOfOnboarding(run)}`;
  if (run.state !== "succeeded" && early === 0) return { title, buttons, hideRerun };
  const key = keyOnboardedBy(run);
  // A run that was marked succeeded may have made no market.
  if (!(await loadMarket(services.db, key))) return { title };
  const { market, overview, data, boundary } = await getMarket(services, SYSTEM, key);
  return {
    title,
    blocks: [
      early === 0 && dataQuality(data, market.timezone, overview.state === "active"),
      boundary && boundaryPicture(market, boundary),
      boundary && provisionalNote(boundary),
      context(mapLink(market)),
    ],
    buttons: [button("Show market", SHOW_ACTION, key), ...boundaryButtons(market, boundary)],
  };
};
