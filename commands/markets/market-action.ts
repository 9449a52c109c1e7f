import { z } from "zod";
import { marketTitle } from "../../blocks/markets/market.ts";
import { mention } from "../../blocks/people.ts";
import { bold, md, type Mrkdwn } from "../../blocks/text.ts";
import { authorize } from "../../src/access/permissions.ts";
import type { Market } from "../../src/markets/market.ts";
import { findMarket } from "../../src/markets/operations/find.ts";
import type { Context } from "../../src/slack/feature.ts";

export const ofMarket = z.object({ key: z.string() });

/** Refuses before the person fills in a form that they could not submit. */
export function marketToChange({ services, actor }: Context, typed: string): Promise<Market> {
  authorize(services.project.settings, actor, { kind: "markets" });
  return findMarket(services.db, typed);
}

export const did = ({ userId }: Context, verb: string, market: Market): Mrkdwn =>
  md`${mention(userId)} ${verb} ${bold(marketTitle(market))}`;
