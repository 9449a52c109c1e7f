import { z } from "zod";
import { modal } from "../../blocks/forms.ts";
import { section, type Blocks } from "../../blocks/layout.ts";
import { type ListPage, marketList, marketsInHome } from "../../blocks/markets/market-list.ts";
import { type Ending, endingQuestion, marketModal } from "../../blocks/markets/market.ts";
import { allows, isTransition } from "../../src/markets/life-cycle.ts";
import { MARKET_STATES } from "../../src/markets/market.ts";
import { marketFor } from "../../src/markets/operations/life-cycle.ts";
import { getMarket, listMarkets } from "../../src/markets/operations/read.ts";
import { Refusal } from "../../src/model/errors.ts";
import type { Message } from "../../src/model/message.ts";
import { authorize } from "../../src/model/permissions.ts";
import type { ActionContext, Context, VerbContext } from "../toolkit/feature.ts";
import { openBoundary, sendGeoJson } from "./boundary.ts";
import { deleteAndTell, openEdit, pauseAndTell, restoreAndTell, resumeAndTell } from "./change.ts";
import { marketPage, marketToChange, mayChangeMarkets } from "./market-action.ts";
import { showModal } from "./modals.ts";
import { openCredentials } from "./rotate-credentials.ts";

type OnMarket = (context: Context, typed: string) => Promise<void>;

const show: OnMarket = async (context, typed) => context.reply(await marketPage(context, typed));

const askFirst =
  (ending: Ending): OnMarket =>
  async ({ services, actor, reply }, typed) =>
    reply(endingQuestion(await marketFor(services, actor, typed, ending), ending));

const ON_ONE_MARKET = new Map<string, OnMarket>([
  ["show", show],
  ["edit", openEdit],
  ["boundary", openBoundary],
  ["geojson", async (context, typed) => context.reply(await sendGeoJson(context, typed))],
  ["credentials", openCredentials],
  ["rotate", openCredentials],
  ["pause", pauseAndTell],
  ["resume", resumeAndTell],
  ["retire", askFirst("retire")],
  ["restore", restoreAndTell],
  ["delete", askFirst("delete")],
]);

/** With an action, only the markets that it can be done to. */
async function listPage(context: Context, page: ListPage): Promise<Message> {
  const { services, actor } = context;
  const { action, search } = page;
  if (action && action !== "show" && action !== "geojson")
    authorize(services.project.settings, actor, { kind: "partitions" });
  const markets = (await listMarkets(services, actor, search)).filter(
    ({ state }) => !isTransition(action) || allows(state, action),
  );
  return marketList(markets, services.clock.now(), page, mayChangeMarkets(context));
}

/** `/pipelines markets [search]`, or `/pipelines markets <action> <market>`. */
export async function marketsVerb(context: VerbContext): Promise<void> {
  const { services, actor, words } = context;
  const [first = "", ...rest] = words.map((word) => word.replace(/^market:/i, ""));
  const action = first.toLowerCase();
  const onMarket = ON_ONE_MARKET.get(action);
  if (onMarket && rest.length > 0) return onMarket(context, rest.join(" "));
  if (onMarket) return context.reply(await listPage(context, { search: "", from: 0, action }));

  const search = (action === "list" ? rest : [first, ...rest]).join(" ").slice(0, 100);
  const markets = search ? await listMarkets(services, actor, search) : [];
  if (markets.length === 1) return show(context, markets[0]!.key);
  // It may be a market by another spelling, or a typo worth a suggestion.
  const isState = [...MARKET_STATES, "behind"].includes(search.toLowerCase());
  if (search && markets.length === 0 && !isState) return show(context, search);
  await context.reply(await listPage(context, { search, from: 0 }));
}

export async function turnPage(context: ActionContext): Promise<void> {
  const page = z.object({ search: z.string(), from: z.number().int().min(0), action: z.string().optional() });
  await context.replace(await listPage(context, context.parsed(page)));
}

export function openMarket(context: ActionContext): Promise<void> {
  const { services, actor, value } = context;
  return showModal(context, "Market", async () =>
    marketModal(await getMarket(services, actor, value), services.clock.now(), mayChangeMarkets(context)),
  );
}

/** A button that changes the market it is shown on brings that view up to date. */
export function changingMarket(change: OnMarket): (context: ActionContext) => Promise<void> {
  return async (context) => {
    const { value, surface } = context;
    await change(context, value);
    if (surface === "modal") await openMarket(context);
    else if (surface === "private") await context.replace(await marketPage(context, value));
  };
}

export async function onDeleteClicked(context: ActionContext): Promise<void> {
  const { key, id } = context.parsed(z.object({ key: z.string(), id: z.number() }));
  const market = await marketToChange(context, key);
  if (market.id !== id)
    throw new Refusal("conflict", `${market.name} has been onboarded anew since. Nothing was deleted.`);
  await deleteAndTell(context, key);
  if (context.surface !== "modal") return context.dismiss();
  await context.updateModal(modal({ title: market.name, blocks: [section("🗑️ Deleted.")] }));
}

export async function homeSection(context: Context): Promise<Blocks> {
  const { services, actor } = context;
  const current = (await listMarkets(services, actor)).filter(({ state }) => state !== "retired");
  return marketsInHome(current, services.clock.now(), mayChangeMarkets(context));
}
