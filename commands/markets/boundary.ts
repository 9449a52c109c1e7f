import { actions, message, section } from "../../blocks/layout.ts";
import { boundaryBlocks, boundaryButtons, marketTitle } from "../../blocks/markets/market.ts";
import { boundaryAsText, boundaryForm } from "../../blocks/markets/market-forms.ts";
import type { Message } from "../../src/model/message.ts";
import { md } from "../../blocks/text.ts";
import { boundaryFeature, MAX_GEOJSON_BYTES } from "../../src/markets/boundary/geojson.ts";
import { recomputeBoundary, uploadBoundary } from "../../src/markets/operations/boundary.ts";
import { getMarket } from "../../src/markets/operations/read.ts";
import { editedFields } from "../../src/model/edits.ts";
import { Refusal } from "../../src/model/errors.ts";
import { enqueue } from "../../src/platform/outbox/enqueue.ts";
import type { Context, ViewContext } from "../toolkit/feature.ts";
import { blameInput, showModal } from "./modals.ts";
import { did, marketPage, marketToChange, ofMarket } from "./market-action.ts";

export function openBoundary(context: Context, typed: string, onPage = false): Promise<void> {
  return showModal(context, "Change boundary", async () => {
    const { key } = await marketToChange(context, typed);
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
    message(text, [
      section(text),
      boundaryBlocks(market, boundary),
      actions(...boundaryButtons(market, boundary)),
    ]),
  );
  if (onPage) await context.replace(await marketPage(context, key));
}

/** The file goes to the person who asked, so that a channel does not fill with copies. */
export async function sendGeoJson(
  { services, actor, userId, requestId }: Context,
  typed: string,
): Promise<Message> {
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
  return message(`${file.name} is on its way to your direct messages.`);
}
