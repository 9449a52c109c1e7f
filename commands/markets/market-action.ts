import { z } from "zod";
import { marketMessage, marketTitle } from "../../blocks/markets/market.ts";
import type { Message } from "../../src/model/message.ts";
import { bold, md, mention, type Mrkdwn } from "../../blocks/text.ts";
import { authorize, isAllowed } from "../../src/model/permissions.ts";
import type { Market } from "../../src/markets/market.ts";
import { findMarket } from "../../src/markets/operations/find.ts";
import { getMarket } from "../../src/markets/operations/read.ts";
import { editMetadata } from "../../src/model/edits.ts";
import type { ActionContext, Context } from "../toolkit/feature.ts";

/** The metadata of a form that changes a market. */
export const ofMarket = editMetadata.extend({ key: z.string(), onPage: z.boolean().optional() });

export const mayChangeMarkets = ({ services, actor }: Context): boolean =>
  isAllowed(services.project.settings, actor, { kind: "partitions" });

export const isOnPage = (context: Context | ActionContext): boolean =>
  "surface" in context && context.surface === "private";

export async function marketPage(context: Context, typed: string): Promise<Message> {
  const { services, actor } = context;
  return marketMessage(
    await getMarket(services, actor, typed),
    services.clock.now(),
    mayChangeMarkets(context),
  );
}

/** Refuses before the person fills in a form that they could not submit. */
export function marketToChange({ services, actor }: Context, typed: string): Promise<Market> {
  authorize(services.project.settings, actor, { kind: "partitions" });
  return findMarket(services.db, typed);
}

export const did = ({ userId }: Context, verb: string, market: Market): Mrkdwn =>
  md`${mention(userId)} ${verb} ${bold(marketTitle(market))}`;
