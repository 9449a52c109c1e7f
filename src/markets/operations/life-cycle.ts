import { unmendedRuns } from "../../alerts/tables/incidents/members.ts";
import type { Actor } from "../../model/permissions.ts";
import { openPauses, type Pause, pausesAt, type PauseScope } from "../../model/pause.ts";
import type { Run } from "../../model/run.ts";
import { pause, resume } from "../../operations/pauses/pause.ts";
import { putPartition } from "../../operations/pipelines/catalog.ts";
import { mark } from "../../operations/runs/change-run.ts";
import { editPartitions } from "../../scheduler/index.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import type { Services } from "../../services.ts";
import { MDS_SYNC, ONBOARD_CITY } from "../city-request.ts";
import { checkTransition, type Market, MARKET_SET, type Transition } from "../market.ts";
import { dropOrphanedRecords } from "../tables/hours.ts";
import { deleteMarketRow, loadOverviews, settleOnboardings } from "../tables/markets.ts";
import { keyOnboardedBy, marketsBeingOnboarded, marketToChange } from "./read.ts";

export interface Released {
  market: Market;
  /** The pauses that still hold its sync. */
  heldBy: Pause[];
}

const scopeOf = ({ key }: Market): PauseScope => ({ kind: "partition", set: MARKET_SET, target: key });

async function hasOpenPause({ engine, clock }: Services, { key }: Market): Promise<boolean> {
  return openPauses(await engine.catalog(), clock.now()).some(
    ({ set, target }) => set === MARKET_SET && target === key,
  );
}

async function endPauses(services: Services, actor: Actor, market: Market, why: string): Promise<void> {
  if (await hasOpenPause(services, market))
    await resume(services, actor, { ...scopeOf(market), all: true, why });
}

export async function pausesOnSync({ engine, clock }: Services, { key }: Market): Promise<Pause[]> {
  return pausesAt(await engine.catalog(), { pipeline: MDS_SYNC, partition: key }, clock.now());
}

/** The market, if the actor may make that change to it now. */
export async function marketFor(
  services: Services,
  actor: Actor,
  typed: string,
  transition: Transition,
): Promise<Market> {
  const { db, clock } = services;
  const market = await marketToChange(services, actor, typed);
  const [overview] = await loadOverviews(db, clock.now(), [market.key]);
  let { state } = overview!;
  if (state !== "retired" && (transition === "pause" || transition === "resume")) {
    // A pause that is still to come can be called off, and a sync can be paused while the history loads.
    if (await hasOpenPause(services, market)) state = "paused";
    else if (overview!.syncing) state = "active";
  }
  checkTransition({ ...overview!, state }, transition, (await marketsBeingOnboarded(db)).has(market.key));
  return market;
}

export async function pauseMarket(
  services: Services,
  actor: Actor,
  typed: string,
): Promise<{ market: Market; threatened: Run[] }> {
  const market = await marketFor(services, actor, typed, "pause");
  const { threatened } = await pause(services, actor, scopeOf(market));
  return { market, threatened };
}

export async function resumeMarket(services: Services, actor: Actor, typed: string): Promise<Released> {
  const market = await marketFor(services, actor, typed, "resume");
  await resume(services, actor, scopeOf(market));
  return { market, heldBy: await pausesOnSync(services, market) };
}

/** Nothing new runs for it, so its pauses end too. Its data stays. */
export async function retireMarket(services: Services, actor: Actor, typed: string): Promise<Market> {
  const market = await marketFor(services, actor, typed, "retire");
  await settleOnboardings(services.db, market.key);
  await putPartition(services, actor, { set: MARKET_SET, key: market.key, active: false });
  await endPauses(services, actor, market, "The market was retired");
  return market;
}

/** Brings a retired market back as it was. Its next sync reads the hours since. */
export async function restoreMarket(services: Services, actor: Actor, typed: string): Promise<Released> {
  const market = await marketFor(services, actor, typed, "restore");
  await putPartition(services, actor, { set: MARKET_SET, key: market.key, active: true });
  return { market, heldBy: await pausesOnSync(services, market) };
}

/** For a market made by mistake. Its runs stay as history, and the operator keeps its credentials. */
export async function deleteMarket(services: Services, actor: Actor, typed: string): Promise<Market> {
  const market = await marketFor(services, actor, typed, "delete");
  const { key, name, mdsUrl } = market;
  await giveUpFailures(services, actor, key, `${name} was deleted`);
  await editPartitions(services, async ({ tx, now, catalog, save, clear }) => {
    // A half-made market may have got its key early, for its sync.
    if (catalog.partition(MARKET_SET, key)?.onlyFor)
      await save(MARKET_SET, key, { active: false, onlyFor: [] });
    await deleteMarketRow(tx, key);
    await settleOnboardings(tx, key);
    // So that a new market with this key inherits nothing.
    await clear(MARKET_SET, key);
    const detail = { name, mdsUrl };
    await recordAudit(tx, [{ at: now, actor, action: "delete-market", subject: `market:${key}`, detail }]);
  });
  await endPauses(services, actor, market, "The market was deleted");
  await dropOrphanedRecords(services.db);
  return market;
}

/** Nothing can mend these runs any more. Skipping them ends their incidents. */
async function giveUpFailures(services: Services, actor: Actor, key: string, why: string): Promise<void> {
  const failed = await unmendedRuns(services.db, ONBOARD_CITY, MDS_SYNC, key);
  for (const run of failed.filter((one) => (one.partition || keyOnboardedBy(one)) === key))
    await mark(services, actor, { runId: run.id, state: "skipped", why });
}

/** A retry under another name takes the place of the failed onboarding, and of the half-made market that it left. */
export async function dropMisnamed(
  services: Services,
  actor: Actor,
  failed: Run,
  city: string,
): Promise<void> {
  const { db, clock } = services;
  const key = keyOnboardedBy(failed);
  const why = `it is onboarded as ${city} instead`;
  await mark(services, actor, { runId: failed.id, state: "skipped", why });
  const [left] = await loadOverviews(db, clock.now(), [key]);
  if (left?.state === "onboarding" && !(await marketsBeingOnboarded(db)).has(key))
    await deleteMarket(services, actor, key);
}
