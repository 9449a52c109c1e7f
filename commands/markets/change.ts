import { z } from "zod";
import { editForm } from "../../blocks/markets/market-forms.ts";
import { message } from "../../blocks/layout.ts";
import { actorMention, code, join, lines, md } from "../../blocks/text.ts";
import { whichPauseMessage } from "../../blocks/runs/pauses.ts";
import { some } from "../../src/model/text/words.ts";
import { editMarket } from "../../src/markets/operations/change.ts";
import {
  deleteMarket,
  pauseMarket,
  type Released,
  restoreMarket,
  resumeMarket,
  retireMarket,
} from "../../src/markets/operations/life-cycle.ts";
import { pauseName } from "../../src/model/pause.ts";
import { WhichPause } from "../../src/operations/pauses/pause.ts";
import type { Context, ViewContext } from "../toolkit/feature.ts";
import { showModal } from "./modals.ts";
import { did, marketPage, marketToChange, ofMarket } from "./market-action.ts";

export function openEdit(context: Context, typed: string, onPage = false): Promise<void> {
  return showModal(context, "Edit market", async () =>
    editForm(await marketToChange(context, typed), onPage),
  );
}

export async function submitEdit(context: ViewContext): Promise<void> {
  const { key, fields, seen, onPage } = ofMarket
    .extend({ fields: z.array(z.string()) })
    .parse(context.metadata);
  const typed = Object.fromEntries(fields.map((field) => [field, context.values.text(field) ?? ""]));
  const { market, changes } = await editMarket(context.services, context.actor, {
    market: key,
    fields: typed,
    seen,
  });
  if (changes.length > 0)
    await context.announce(
      message(lines([md`✏️ ${did(context, "edited", market)}`, ...changes.map((change) => `• ${change}`)])),
    );
  if (onPage) await context.replace(await marketPage(context, key));
}

export async function pauseAndTell(context: Context, typed: string): Promise<void> {
  const { market, threatened } = await pauseMarket(context.services, context.actor, typed);
  const risk =
    threatened.length > 0 &&
    ` That threatens the deadlines of ${some([...new Set(threatened.map((run) => run.pipeline))])}.`;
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

export async function resumeAndTell(context: Context, typed: string): Promise<void> {
  const { services, actor } = context;
  try {
    await tellReleased(context, "resumed", await resumeMarket(services, actor, typed));
  } catch (error) {
    if (!(error instanceof WhichPause)) throw error;
    await context.reply(whichPauseMessage(error.pauses, services.clock.now()));
  }
}

export async function restoreAndTell(context: Context, typed: string): Promise<void> {
  await tellReleased(context, "brought back", await restoreMarket(context.services, context.actor, typed));
}

export async function deleteAndTell(context: Context, typed: string): Promise<void> {
  const market = await deleteMarket(context.services, context.actor, typed);
  await context.announce(message(md`🗑️ ${did(context, "deleted", market)}, with its trips and events.`));
}

export async function retireAndTell(context: Context, typed: string): Promise<void> {
  const market = await retireMarket(context.services, context.actor, typed);
  await context.announce(message(md`⚪ ${did(context, "retired", market)}. Its data stays.`));
}
