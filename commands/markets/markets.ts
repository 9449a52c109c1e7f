import { z } from "zod";
import { marketMessage, marketModal, retireQuestion } from "../../blocks/markets/market.ts";
import { marketList } from "../../blocks/markets/market-list.ts";
import { findMarket } from "../../src/markets/operations/find.ts";
import { getMarket, listMarkets } from "../../src/markets/operations/read.ts";
import { MARKET_STATES } from "../../src/markets/overview.ts";
import type { ActionContext, Context, VerbContext } from "../../src/slack/feature.ts";
import { openBoundary, sendGeoJson } from "./boundary.ts";
import { openEdit, pauseAndTell, resumeAndTell } from "./change.ts";
import { openCredentials } from "./rotate-credentials.ts";
import { showModal } from "./modals.ts";

async function show({ services, actor, reply }: Context, typed: string): Promise<void> {
  await reply(marketMessage(await getMarket(services, actor, typed), services.clock.now()));
}

const ON_ONE_MARKET = new Map<string, (context: Context, typed: string) => Promise<void>>([
  ["show", show],
  ["edit", openEdit],
  ["boundary", openBoundary],
  ["geojson", async (context, typed) => context.reply(await sendGeoJson(context, typed))],
  ["credentials", openCredentials],
  ["rotate", openCredentials],
  ["pause", pauseAndTell],
  ["resume", resumeAndTell],
  [
    "retire",
    async ({ services, reply }, typed) => reply(retireQuestion(await findMarket(services.db, typed))),
  ],
]);

/** `/pipelines markets [search]`, or `/pipelines markets <action> <market>`. */
export async function marketsVerb(context: VerbContext): Promise<void> {
  const { services, actor, words } = context;
  const [first = "", ...rest] = words.map((word) => word.replace(/^market:/i, ""));
  const action = ON_ONE_MARKET.get(first.toLowerCase());
  if (action && rest.length > 0) return action(context, rest.join(" "));

  const search = (action || first.toLowerCase() === "list" ? rest : [first, ...rest]).join(" ").slice(0, 100);
  const markets = await listMarkets(services, actor, search);
  if (search && markets.length === 1) return show(context, markets[0]!.key);
  // It may be a market by another spelling, or a typo worth a suggestion.
  const isState = [...MARKET_STATES, "behind"].includes(search.toLowerCase());
  if (search && markets.length === 0 && !isState) return show(context, search);
  await context.reply(marketList(markets, services.clock.now(), { search, from: 0 }));
}

export async function turnPage({ services, actor, parsed, replace }: ActionContext): Promise<void> {
  const page = parsed(z.object({ search: z.string(), from: z.number().int().min(0) }));
  await replace(marketList(await listMarkets(services, actor, page.search), services.clock.now(), page));
}

export function openMarket(context: ActionContext): Promise<void> {
  const { services, actor, value } = context;
  return showModal(context, "Market", async () =>
    marketModal(await getMarket(services, actor, value), services.clock.now()),
  );
}

/** A button that changes the market it is shown on brings that view up to date. */
export function changingMarket(
  change: (context: Context, key: string) => Promise<void>,
): (context: ActionContext) => Promise<void> {
  return async (context) => {
    const { services, actor, value, surface } = context;
    await change(context, value);
    if (surface === "modal") await openMarket(context);
    else if (surface === "private")
      await context.replace(marketMessage(await getMarket(services, actor, value), services.clock.now()));
  };
}
