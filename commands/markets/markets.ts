import { z } from "zod";
import { modal } from "../../blocks/forms.ts";
import { type Blocks, message, section } from "../../blocks/layout.ts";
import {
  type ListPage,
  marketList,
  marketsInHome,
  PAGE_ACTION,
  SHOW_ACTION,
} from "../../blocks/markets/market-list.ts";
import { type Ending, endingQuestion, MARKET_ACTIONS, marketModal } from "../../blocks/markets/market.ts";
import { whichPauseMessage } from "../../blocks/runs/pauses.ts";
import { actorMention, code, join, md } from "../../blocks/text.ts";
import { allows, isTransition, MARKET_STATES } from "../../src/markets/market.ts";
import {
  deleteMarket,
  marketFor,
  pauseMarket,
  type Released,
  restoreMarket,
  resumeMarket,
  retireMarket,
} from "../../src/markets/operations/life-cycle.ts";
import { getMarket, listMarkets, marketToChange } from "../../src/markets/operations/read.ts";
import { Refusal } from "../../src/model/errors.ts";
import type { Message } from "../../src/model/message.ts";
import { pauseName } from "../../src/model/pause.ts";
import { authorize } from "../../src/model/permissions.ts";
import { some } from "../../src/model/text/words.ts";
import { WhichPause } from "../../src/operations/pauses/pause.ts";
import type { ActionContext, Context, Feature, VerbContext } from "../toolkit/feature.ts";
import { did, marketPage, mayChangeMarkets, openBoundary, openEdit, sendGeoJson } from "./change.ts";
import { openCredentials } from "./credentials.ts";
import { showModal } from "../toolkit/answers.ts";
import { pipelinesOf } from "../../src/model/run.ts";

type OnMarket = (context: Context, typed: string) => Promise<void>;

const show: OnMarket = async (context, typed) => context.reply(await marketPage(context, typed));

async function pauseAndTell(context: Context, typed: string): Promise<void> {
  const { market, threatened } = await pauseMarket(context.services, context.actor, typed);
  const risk = threatened.length > 0 && ` That threatens the deadlines of ${some(pipelinesOf(threatened))}.`;
  await context.announce(
    message(md`⏸️ ${did(context, "paused", market)}: its sync and its pipelines wait.${risk}`),
  );
}

function tellReleased(context: Context, verb: string, { market, heldBy }: Released): Promise<void> {
  const pauses = heldBy.map((pause) => md`${code(pauseName(pause))} by ${actorMention(pause.pausedBy)}`);
  const next =
    pauses.length > 0
      ? md`Its sync is still paused: ${join(pauses)}.`
      : "The next sync reads what was missed.";
  return context.announce(message(md`▶️ ${did(context, verb, market)}. ${next}`));
}

async function resumeAndTell(context: Context, typed: string): Promise<void> {
  const { services, actor } = context;
  try {
    await tellReleased(context, "resumed", await resumeMarket(services, actor, typed));
  } catch (error) {
    if (!(error instanceof WhichPause)) throw error;
    await context.reply(whichPauseMessage(error.pauses, services.clock.now()));
  }
}

async function restoreAndTell(context: Context, typed: string): Promise<void> {
  await tellReleased(context, "brought back", await restoreMarket(context.services, context.actor, typed));
}

async function retireAndTell(context: Context, typed: string): Promise<void> {
  const market = await retireMarket(context.services, context.actor, typed);
  await context.announce(message(md`⚪ ${did(context, "retired", market)}. Its data stays.`));
}

const askFirst =
  (ending: Ending): OnMarket =>
  async ({ services, actor, reply }, typed) =>
    reply(endingQuestion(await marketFor(services, actor, typed, ending), ending));

const ON_ONE_MARKET = new Map<string, OnMarket>([
  ["show", show],
  ["edit", openEdit],
  ["boundary", openBoundary],
  ["geojson", sendGeoJson],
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

async function turnPage(context: ActionContext): Promise<void> {
  const page = z.object({ search: z.string(), from: z.number().int().min(0), action: z.string().optional() });
  await context.replace(await listPage(context, context.parsed(page)));
}

function openMarket(context: ActionContext): Promise<void> {
  const { services, actor, value } = context;
  return showModal(context, "Market", async () =>
    marketModal(await getMarket(services, actor, value), services.clock.now(), mayChangeMarkets(context)),
  );
}

/** A button that changes the market it is shown on brings that view up to date. */
function changingMarket(change: OnMarket): (context: ActionContext) => Promise<void> {
  return async (context) => {
    const { value, surface } = context;
    await change(context, value);
    if (surface === "modal") await openMarket(context);
    else if (surface === "private") await context.replace(await marketPage(context, value));
  };
}

async function onDeleteClicked(context: ActionContext): Promise<void> {
  const { key, id } = context.parsed(z.object({ key: z.string(), id: z.number() }));
  const market = await marketToChange(context.services, context.actor, key);
  if (market.id !== id)
    throw new Refusal("conflict", `${market.name} has been onboarded anew since. Nothing was deleted.`);
  await deleteMarket(context.services, context.actor, key);
  await context.announce(message(md`🗑️ ${did(context, "deleted", market)}, with its trips and events.`));
  if (context.surface !== "modal") return context.dismiss();
  await context.updateModal(modal({ title: market.name, blocks: [section("🗑️ Deleted.")] }));
}

export async function homeSection(context: Context): Promise<Blocks> {
  const { services, actor } = context;
  const current = (await listMarkets(services, actor)).filter(({ state }) => state !== "retired");
  return marketsInHome(current, services.clock.now(), mayChangeMarkets(context));
}

export const marketActions: Feature["actions"] = {
  [PAGE_ACTION]: turnPage,
  [SHOW_ACTION]: openMarket,
  [MARKET_ACTIONS.edit]: (context) => openEdit(context, context.value, context.surface === "private"),
  [MARKET_ACTIONS.boundary]: (context) => openBoundary(context, context.value, context.surface === "private"),
  [MARKET_ACTIONS.credentials]: (context) => openCredentials(context, context.value),
  [MARKET_ACTIONS.geoJson]: (context) => sendGeoJson(context, context.value),
  [MARKET_ACTIONS.pause]: changingMarket(pauseAndTell),
  [MARKET_ACTIONS.resume]: changingMarket(resumeAndTell),
  [MARKET_ACTIONS.retire]: changingMarket(retireAndTell),
  [MARKET_ACTIONS.restore]: changingMarket(restoreAndTell),
  [MARKET_ACTIONS.delete]: onDeleteClicked,
};
