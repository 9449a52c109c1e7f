import { button } from "../../blocks/layout.ts";
import { RETRY_ACTION } from "../../blocks/markets/batch-forms.ts";
import {
  boundaryPicture,
  boundaryButtons,
  dataQuality,
  marketTitle,
  uncheckedPositions,
} from "../../blocks/markets/market.ts";
import { SHOW_ACTION } from "../../blocks/markets/market-list.ts";
import { RUNS_IN_BUTTON, verbButton } from "../../blocks/run-buttons.ts";
import { plural } from "../../blocks/words.ts";
import { marketsUnchecked } from "../../src/markets/ingest/data-report.ts";
import { marketKey } from "../../src/markets/key.ts";
import { loadMarket } from "../../src/markets/market.ts";
import { getMarket } from "../../src/markets/operations/read.ts";
import { SYSTEM } from "../../src/model/actor.ts";
import type { Run } from "../../src/model/run.ts";
import type { ProgressExtension } from "../../src/slack/feature.ts";
import type { Sql } from "../../src/storage/database.ts";

export const FAILED_CITIES_ACTION = "markets.failed";

const cityOf = ({ params }: Run): { name: string; operator: string } => ({
  name: params.city as string,
  operator: params.operator as string,
});

export const labelOfOnboarding = (run: Run): string => marketTitle(cityOf(run));

/** These steps retry whatever may pass, so a failure at the first attempt is a wrong URL or refused credentials. */
async function needCorrecting(sql: Sql, runIds: number[]): Promise<boolean> {
  const stuck = await sql.query(
    `select distinct run_id from tasks where run_id = any($1) and state = 'failed' and attempts = 1
       and name in ('check-credentials', 'create-market', 'ingest-history')`,
    [runIds],
  );
  return stuck.length === runIds.length;
}

/** What an onboarding's progress message shows beyond its tasks: the boundary when done, the way out when failed. */
export const onboardingProgress: ProgressExtension = async (services, { runs, finished }) => {
  const failed = runs.filter(({ state }) => state === "failed" || state === "cancelled").map(({ id }) => id);
  const hideRerun = failed.length > 0 && (await needCorrecting(services.db, failed));
  const look = { style: hideRerun ? ("primary" as const) : undefined };
  const runIds = failed.slice(0, RUNS_IN_BUTTON);
  const retry =
    failed.length === 1
      ? button("Edit and retry", RETRY_ACTION, { runId: failed[0] }, look)
      : button(
          "Edit and retry",
          FAILED_CITIES_ACTION,
          { runIds, others: failed.length - runIds.length },
          look,
        );
  const buttons = failed.length > 0 ? [retry] : [];
  const [run] = runs;
  if (!run || runs.length > 1) {
    if (finished) buttons.push(verbButton("Markets", "markets"));
    const done = finished ? runs.filter(({ state }) => state === "succeeded").map(cityOf) : [];
    const unchecked = await marketsUnchecked(
      services.db,
      done.map(({ name, operator }) => marketKey(operator, name)),
    );
    return {
      blocks: [unchecked.length > 0 && uncheckedPositions(unchecked)],
      title: `Onboarding ${plural(runs.length, "city", "cities")}`,
      labelOf: labelOfOnboarding,
      hideRerun,
      buttons,
    };
  }

  const title = `Onboarding ${labelOfOnboarding(run)}`;
  if (run.state !== "succeeded") return { title, buttons, hideRerun };
  const { name, operator } = cityOf(run);
  const key = marketKey(operator, name);
  // A run that was marked succeeded may have made no market.
  if (!(await loadMarket(services.db, key))) return { title };
  const { market, overview, data, boundary } = await getMarket(services, SYSTEM, key);
  return {
    title,
    blocks: [
      dataQuality(data, market.timezone, overview.state === "active"),
      boundary && boundaryPicture(market, boundary),
    ],
    buttons: [button("Show market", SHOW_ACTION, key), ...boundaryButtons(market, boundary)],
  };
};
