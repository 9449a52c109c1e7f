import { z } from "zod";
import { actions, message, headlined } from "../../blocks/layout.ts";
import { boundaryAsText, boundaryForm, editForm } from "../../blocks/markets/market-forms.ts";
import { boundaryBlocks, boundaryButtons, marketMessage, marketTitle } from "../../blocks/markets/market.ts";
import { bold, lines, md, mention, type Mrkdwn } from "../../blocks/text.ts";
import { boundaryFeature, MAX_GEOJSON_BYTES } from "../../src/markets/boundary/geojson.ts";
import type { Market } from "../../src/markets/market.ts";
import { editMarket, recomputeBoundary, uploadBoundary } from "../../src/markets/operations/change.ts";
import { getMarket, marketToChange } from "../../src/markets/operations/read.ts";
import { editedFields, editMetadata } from "../../src/model/edits.ts";
import { Refusal } from "../../src/model/errors.ts";
import type { Message } from "../../src/model/message.ts";
import { isAllowed } from "../../src/model/permissions.ts";
import { enqueue } from "../../src/platform/outbox/enqueue.ts";
import type { Context, ViewContext } from "../toolkit/feature.ts";
import { showModal } from "../toolkit/answers.ts";
import { blameInput } from "../toolkit/refusals.ts";

/** The metadata of a form that changes a market. */
const ofMarket = editMetadata.extend({ key: z.string(), onPage: z.boolean().optional() });

export const mayChangeMarkets = ({ services, actor }: Context): boolean =>
  isAllowed(services.project.settings, actor, { kind: "partitions" });

export async function marketPage(context: Context, typed: string): Promise<Message> {
  const { services, actor } = context;
  const report = await getMarket(services, actor, typed);
  return marketMessage(report, services.clock.now(), mayChangeMarkets(context));
}

export const did = ({ userId }: Context, verb: string, market: Market): Mrkdwn =>
  md`${mention(userId)} ${verb} ${bold(marketTitle(market))}`;

export function openEdit(context: Context, typed: string, onPage = false): Promise<void> {
  return showModal(context, "Edit market", async () =>
    editForm(await marketToChange(context.services, context.actor, typed), onPage),
  );
}

export async function submitEdit(context: ViewContext): Promise<void> {
  const { key, fields, seen, onPage } = ofMarket
    .extend({ fields: z.array(z.string()) })
    .parse(context.metadata);
  const typed = Object.fromEntries(fields.map((field) => [field, context.values.text(field) ?? ""]));
  const { market, changes } = await editMarket(context.services, context.actor, key, typed, seen);
  if (changes.length > 0)
    await context.announce(
      message(lines([md`✏️ ${did(context, "edited", market)}`, ...changes.map((change) => `• ${change}`)])),
    );
  if (onPage) await context.replace(await marketPage(context, key));
}

export function openBoundary(context: Context, typed: string, onPage = false): Promise<void> {
  return showModal(context, "Change boundary", async () => {
    const { key } = await marketToChange(context.services, context.actor, typed);
    return boundaryForm(await getMarket(context.services, context.actor, key), onPage);
  });
}

export async function submitBoundary(context: ViewContext): Promise<void> {
  const { services, actor, values, download } = context;
  const { key, seen, onPage } = ofMarket.parse(context.metadata);
  const [file] = values.files("file");
  // Submitting this form always replaces the boundary, so any change meanwhile is a conflict.
  editedFields({ file: "new" }, seen, boundaryAsText((await getMarket(services, actor, key)).boundary));
  const { market, boundary } = await blameInput("file", async () =>
    file
      ? uploadBoundary(services, actor, key, await download(file, MAX_GEOJSON_BYTES))
      : recomputeBoundary(services, actor, key),
  );
  const text = md`🗺️ ${did(context, file ? "uploaded a boundary for" : "recomputed the boundary of", market)}`;
  await context.announce(
    headlined(text, [boundaryBlocks(market, boundary), actions(...boundaryButtons(market, boundary))]),
  );
  if (onPage) await context.replace(await marketPage(context, key));
}

/** The file goes to the person who asked, so that a channel does not fill with copies. */
export async function sendGeoJson(context: Context, typed: string): Promise<void> {
  const { services, actor, userId, requestId } = context;
  const { market, boundary } = await getMarket(services, actor, typed);
  if (!boundary) throw new Refusal("not_found", `${market.name} has no boundary yet.`);
  const file = {
    name: `${market.key}.geojson`,
    title: `Boundary of ${marketTitle(market)}`,
    content: JSON.stringify(boundaryFeature(market, boundary)),
  };
  await services.db.transaction((tx) =>
    enqueue(services, tx, [{ key: `geojson:${requestId}`, to: userId, priority: "normal", file }]),
  );
  await context.reply(message(`${file.name} is on its way to your direct messages.`));
}
