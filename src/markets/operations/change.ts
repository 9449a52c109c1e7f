import { recordAudit } from "../../access/audit.ts";
import { authorize } from "../../access/permissions.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import type { Run } from "../../model/run.ts";
import { putPartition } from "../../operations/partitions.ts";
import { pause, resume } from "../../operations/pause.ts";
import type { Services } from "../../services.ts";
import { detailChanges } from "../changes.ts";
import { type Problems, readDetails } from "../details.ts";
import { type Market, MARKET_SET, partitionValues, saveMarket } from "../market.ts";
import { loadOverviews } from "../overview.ts";
import { findMarket, marketsBeingOnboarded } from "./find.ts";
import { refuseFields } from "./onboard.ts";

/** Changes a market's zone, warehouses, deployment spots, shifts or vans. Its pipelines follow from their next slot. */
export async function editMarket(
  services: Services,
  actor: Actor,
  { market: typed, fields }: { market: string; fields: Record<string, unknown> },
): Promise<{ market: Market; changes: string[] }> {
  const { db, project, clock } = services;
  authorize(project.settings, actor, { kind: "markets" });
  const before = await findMarket(db, typed);
  const problems: Problems = {};
  const details = readDetails({ ...fields, timezone: fields.timezone ?? before.timezone }, problems);
  if (Object.keys(problems).length > 0) throw refuseFields(problems);
  const changes = detailChanges(before, details);
  const market = { ...before, ...details };
  if (changes.length === 0) return { market, changes };

  // The partition goes first: if storing the market then fails, repeating the edit still finds a change to make.
  const [overview] = await loadOverviews(db, clock.now(), [market.key]);
  if (overview?.state !== "onboarding")
    await putPartition(services, actor, {
      set: MARKET_SET,
      key: market.key,
      timezone: market.timezone,
      values: partitionValues(market),
    });
  await db.transaction(async (tx) => {
    await saveMarket(tx, market);
    await recordAudit(tx, [
      { at: clock.now(), actor, action: "edit-market", subject: `market:${market.key}`, detail: { changes } },
    ]);
  });
  return { market, changes };
}

/** Stops all of a market's pipelines for good. Its data stays, and onboarding it again brings it back. */
export async function retireMarket(services: Services, actor: Actor, typed: string): Promise<Market> {
  authorize(services.project.settings, actor, { kind: "markets" });
  const market = await findMarket(services.db, typed);
  if ((await marketsBeingOnboarded(services.db)).has(market.key))
    throw new Refusal(
      "conflict",
      `${market.name} is being onboarded, which would bring it back. Cancel that run first.`,
    );
  await putPartition(services, actor, {
    set: MARKET_SET,
    key: market.key,
    timezone: market.timezone,
    active: false,
  });
  return market;
}

export async function pauseMarket(
  services: Services,
  actor: Actor,
  typed: string,
): Promise<{ market: Market; threatened: Run[] }> {
  authorize(services.project.settings, actor, { kind: "markets" });
  const market = await findMarket(services.db, typed);
  const { threatened } = await pause(services, actor, {
    kind: "partition",
    set: MARKET_SET,
    target: market.key,
  });
  return { market, threatened };
}

export async function resumeMarket(services: Services, actor: Actor, typed: string): Promise<Market> {
  authorize(services.project.settings, actor, { kind: "markets" });
  const market = await findMarket(services.db, typed);
  await resume(services, actor, { kind: "partition", set: MARKET_SET, target: market.key });
  return market;
}
