import { z } from "zod";
import { editForm } from "../../blocks/markets/market-forms.ts";
import { message } from "../../blocks/message.ts";
import { lines, md } from "../../blocks/text.ts";
import { some } from "../../blocks/words.ts";
import { editMarket } from "../../src/markets/operations/change.ts";
import { pauseMarket, resumeMarket, retireMarket } from "../../src/markets/operations/life-cycle.ts";
import type { Context, ViewContext } from "../../src/slack/feature.ts";
import { showModal } from "./modals.ts";
import { did, marketToChange, ofMarket } from "./market-action.ts";

export function openEdit(context: Context, typed: string): Promise<void> {
  return showModal(context, "Edit market", async () => editForm(await marketToChange(context, typed)));
}

export async function submitEdit(context: ViewContext): Promise<void> {
  const { key, fields } = ofMarket.extend({ fields: z.array(z.string()) }).parse(context.metadata);
  const typed = Object.fromEntries(fields.map((field) => [field, context.values.text(field) ?? ""]));
  const { market, changes } = await editMarket(context.services, context.actor, {
    market: key,
    fields: typed,
  });
  if (changes.length > 0)
    await context.announce(
      message(lines([md`✏️ ${did(context, "edited", market)}`, ...changes.map((change) => `• ${change}`)])),
    );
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

export async function resumeAndTell(context: Context, typed: string): Promise<void> {
  const { market } = await resumeMarket(context.services, context.actor, typed);
  await context.announce(
    message(md`▶️ ${did(context, "resumed", market)}. The next sync reads what was missed.`),
  );
}

export async function retireAndTell(context: Context, typed: string): Promise<void> {
  const market = await retireMarket(context.services, context.actor, typed);
  await context.announce(message(md`⚪ ${did(context, "retired", market)}. Its data stays.`));
}
