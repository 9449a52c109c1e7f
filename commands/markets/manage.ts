import type { View } from "@slack/web-api";
import { z } from "zod";
import { actions, section } from "../../blocks/layout.ts";
import type { SignIn } from "../../blocks/markets/credential-inputs.ts";
import { boundaryBlocks, boundaryButtons, marketTitle } from "../../blocks/markets/market.ts";
import { boundaryForm, credentialsForm, editForm } from "../../blocks/markets/market-forms.ts";
import { type Message, message } from "../../blocks/message.ts";
import { mention } from "../../blocks/people.ts";
import { bold, lines, md, type Mrkdwn } from "../../blocks/text.ts";
import { some } from "../../blocks/words.ts";
import { authorize } from "../../src/access/permissions.ts";
import { boundaryFeature, MAX_GEOJSON_BYTES } from "../../src/markets/boundary/geojson.ts";
import { marketsSharingCredentials } from "../../src/markets/feed-access.ts";
import type { Market } from "../../src/markets/market.ts";
import { recomputeBoundary, uploadBoundary } from "../../src/markets/operations/boundary.ts";
import { editMarket, pauseMarket, resumeMarket, retireMarket } from "../../src/markets/operations/change.ts";
import { setCredentials } from "../../src/markets/operations/credentials.ts";
import { findMarket } from "../../src/markets/operations/find.ts";
import { getMarket, listOperators } from "../../src/markets/operations/read.ts";
import { slug } from "../../src/markets/key.ts";
import { Refusal } from "../../src/model/errors.ts";
import { enqueue } from "../../src/outbox/enqueue.ts";
import type { Context, ViewContext } from "../../src/slack/feature.ts";
import { blameInputs, credentialParams } from "./credential-values.ts";
import { blameInput, showModal } from "./modals.ts";

const ofMarket = z.object({ key: z.string() });

/** Refuses before the person fills in a form that they could not submit. */
function marketToChange({ services, actor }: Context, typed: string): Promise<Market> {
  authorize(services.project.settings, actor, { kind: "markets" });
  return findMarket(services.db, typed);
}

const did = ({ userId }: Context, verb: string, market: Market): Mrkdwn =>
  md`${mention(userId)} ${verb} ${bold(marketTitle(market))}`;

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

/** `typed` is an operator, or one of its markets. */
export function openCredentials(context: Context, typed: string, signIn: SignIn = "token"): Promise<void> {
  const { services, actor } = context;
  return showModal(context, "Rotate credentials", async () => {
    const operator = (await listOperators(services, actor)).find(({ key }) => key === slug(typed));
    const market = await marketToChange(context, operator?.cities[0]?.key ?? typed);
    const sharing = await marketsSharingCredentials(services.db, market);
    return credentialsForm(sharing[0] ?? market, sharing, signIn);
  });
}

export const rotationMetadata = z.object({ rotating: z.string() });

export async function submitCredentials(context: ViewContext): Promise<void> {
  const { services, actor, values, userId } = context;
  const { operator, mdsUrl } = await findMarket(
    services.db,
    rotationMetadata.parse(context.metadata).rotating,
  );
  const { cities } = await setCredentials(services, actor, {
    operator,
    mdsUrl,
    ...credentialParams(values),
  }).catch((error: unknown) => blameInputs(error, values));
  await context.announce(
    message(
      md`🔑 ${mention(userId)} rotated the MDS credentials of ${bold(operator)}. ${cities.length > 0 && `The next sync of ${some(cities)} uses them.`}`,
    ),
  );
}

export function openBoundary(context: Context, typed: string): Promise<void> {
  return showModal(context, "Change boundary", async () =>
    boundaryForm(await marketToChange(context, typed)),
  );
}

export async function submitBoundary(context: ViewContext): Promise<View | void> {
  const { services, actor, values, download } = context;
  const { key } = ofMarket.parse(context.metadata);
  const [file] = values.files("file");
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
  const market = await resumeMarket(context.services, context.actor, typed);
  await context.announce(
    message(md`▶️ ${did(context, "resumed", market)}. The next sync reads what was missed.`),
  );
}

export async function retireAndTell(context: Context, typed: string): Promise<void> {
  const market = await retireMarket(context.services, context.actor, typed);
  await context.announce(message(md`⚪ ${did(context, "retired", market)}. Its data stays.`));
}
