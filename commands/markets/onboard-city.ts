import type { View } from "@slack/web-api";
import { z } from "zod";
import { type SignIn, signInBlockId } from "../../blocks/markets/credential-inputs.ts";
import { detailsAsText, fitsBox, marketAsText } from "../../blocks/markets/detail-inputs.ts";
import { alreadyStarted, onboardForm } from "../../blocks/markets/onboard-form.ts";
import { addedByProject } from "../../src/markets/city-request.ts";
import { asText, readDetails } from "../../src/markets/details.ts";
import { CITY_PLACEHOLDER, slug, urlPatternOf } from "../../src/markets/key.ts";
import type { Market } from "../../src/markets/market.ts";
import { onboardingPipeline } from "../../src/markets/operations/batch.ts";
import { onboard, type Preview } from "../../src/markets/operations/onboard.ts";
import {
  failedOnboarding,
  findMarket,
  keyOnboardedBy,
  listOperators,
} from "../../src/markets/operations/read.ts";
import { isSettled, type KnownOperator, loadMarket } from "../../src/markets/tables/markets.ts";
import { findZone } from "../../src/model/calendar/zones.ts";
import { editMetadata, seenIn, type FieldText } from "../../src/model/edits.ts";
import { Refusal } from "../../src/model/errors.ts";
import type { JsonObject } from "../../src/model/json.ts";
import { authorize } from "../../src/model/permissions.ts";
import type { Run } from "../../src/model/run.ts";
import { follow } from "../../src/operations/runs/progress-messages.ts";
import type { ActionContext, Context, VerbContext, ViewContext } from "../toolkit/feature.ts";
import type { FormValues } from "../toolkit/form-values.ts";
import { refuseIfClosed } from "../toolkit/refusals.ts";
import { blameInputs, credentialParams, hasTypedCredentials, signInOf } from "./credentials.ts";
import { showModal } from "../toolkit/answers.ts";

const TITLE = "Onboard a city";

const formMetadata = editMetadata
  .extend({
    /** The failed run that this form corrects. */
    retryOf: z.number().optional(),
    /** The fingerprint of the update that the form previews. */
    confirm: z.string().optional(),
    /** The market that the form was filled in with. */
    key: z.string().optional(),
  })
  .catch({});
type FormMetadata = z.output<typeof formMetadata>;

async function knownOperator({ services, actor }: Context, name = ""): Promise<KnownOperator | undefined> {
  return (await listOperators(services, actor)).find(({ key }) => key === slug(name));
}

/** Secret parameters are left out: Slack keeps what was typed in them, and we never send it back. */
function shownFields({ services }: Context): string[] {
  return Object.entries(onboardingPipeline(services).params).flatMap(([name, { type }]) =>
    type === "secret" ? [] : name,
  );
}

function typedText(context: Context, values: FormValues): FieldText {
  return Object.fromEntries(shownFields(context).map((name) => [name, values.text(name)]));
}

async function formFor(
  context: Context,
  text: FieldText,
  signIn: SignIn,
  metadata: FormMetadata,
  preview?: Preview,
): Promise<View> {
  const { services, actor } = context;
  authorize(services.project.settings, actor, { kind: "partitions" });
  const operator = await knownOperator(context, text.operator);
  const failed =
    metadata.retryOf === undefined ? undefined : await failedOnboarding(services, actor, metadata.retryOf);
  return onboardForm({
    text,
    signIn: signIn === "stored" && !operator ? "token" : signIn,
    knownOperator: operator && { name: operator.name, urlPattern: urlPatternOf(operator) },
    addedParams: addedByProject(onboardingPipeline(services).params),
    failure: failed?.error,
    prefilled: metadata.key !== undefined && !failed,
    metadata,
    ...preview,
  });
}

function marketNamed({ services }: Context, typed: string): Promise<Market | undefined> {
  return findMarket(services.db, typed).catch((error: unknown) => {
    if (error instanceof Refusal) return undefined;
    throw error;
  });
}

/** `/onboard-city [city] [operator=Acme …]`. A market's key or name fills the form with that market, to update it. */
export async function openOnboarding(context: VerbContext): Promise<void> {
  const { words } = context;
  const city = words
    .filter((word) => !word.includes("="))
    .join(" ")
    .slice(0, 60);
  const named = shownFields(context).flatMap((field) => {
    const word = words.find((each) => each.toLowerCase().startsWith(`${field.toLowerCase()}=`));
    return word
      ? [[field, word.slice(field.length + 1, field.length + 1 + (field === "operator" ? 60 : 2000))]]
      : [];
  });
  await context.openModal(TITLE, async () => {
    const given: FieldText = Object.fromEntries(named);
    const market = await marketNamed(context, `${given.operator ?? ""} ${city}`);
    const known = market && marketAsText(market);
    const text: FieldText = { city, ...known, ...given };
    const editing = known && { key: market.key, seen: seenIn(known) };
    return formFor(context, { ...text, timezone: findZone(text.timezone ?? city) }, "stored", { ...editing });
  });
}

export function openEmptyForm(context: ActionContext): Promise<void> {
  return showModal(context, TITLE, () => formFor(context, {}, "token", {}));
}

/** What a retry starts from. Once the run has applied its fields the market has them, with whatever was edited since. */
async function retryFields(
  { services: { db } }: Context,
  run: Run,
): Promise<{ text: FieldText; market: Market | undefined }> {
  const given = Object.entries(run.params).flatMap(([name, value]) =>
    value === null ? [] : [[name, asText(value)]],
  );
  // A detail that could not be read is shown as it was given, to be corrected.
  const details = readDetails(run.params, {});
  const readable = Object.entries(detailsAsText(details)).filter(([name]) => name in details);
  const asked: FieldText = Object.fromEntries([...given, ...readable]);
  const market = await loadMarket(db, keyOnboardedBy(run));
  const known = market && marketAsText(market);
  const applied = market && (await isSettled(db, market.key, run.id));
  return { text: applied ? { ...asked, ...known } : { ...known, ...asked }, market };
}

export function openRetry(context: ActionContext): Promise<void> {
  const { runId } = context.parsed(z.object({ runId: z.number().int() }));
  return showModal(context, "Edit and retry", async () => {
    const run = await failedOnboarding(context.services, context.actor, runId);
    const { text, market } = await retryFields(context, run);
    // Slack refuses a whole view whose picker starts on a value that is too long.
    const pickers = { timezone: findZone(text.timezone ?? ""), operator: text.operator?.slice(0, 60) };
    const editing = market && { key: market.key, seen: seenIn(marketAsText(market)) };
    return formFor(context, { ...text, ...pickers }, "stored", { retryOf: runId, ...editing });
  });
}

/** An operator that has cities brings its stored credentials and the pattern of its URLs. */
export async function operatorPicked(context: ActionContext): Promise<void> {
  const { values } = context;
  const offersStored = values.text(signInBlockId(true)) !== undefined;
  // Redrawing closes a picker that the person has moved on to, so it is not done for nothing.
  if (!offersStored && !(await knownOperator(context, values.text("operator")))) return;
  await redrawForm(context, hasTypedCredentials(values) ? signInOf(values) : "stored");
}

/** Keeps what was typed. An update has to be previewed again. */
export async function redrawForm(context: ActionContext, signIn: SignIn): Promise<void> {
  const metadata = { ...formMetadata.parse(context.metadata), confirm: undefined };
  await context.updateModal(await formFor(context, typedText(context, context.values), signIn, metadata));
}

export async function submitOnboarding(context: ViewContext): Promise<View | void> {
  const { services, actor, values, requestId } = context;
  const metadata = formMetadata.parse(context.metadata);
  const { retryOf, confirm, key, seen } = metadata;
  const text = typedText(context, values);
  const operator = await knownOperator(context, text.operator);
  const mdsUrl =
    text.mdsUrl ??
    operator?.cities.find(({ name }) => slug(name) === slug(text.city ?? ""))?.mdsUrl ??
    (operator && urlPatternOf(operator))?.replace(CITY_PLACEHOLDER, slug(text.city ?? ""));
  const retried = retryOf === undefined ? undefined : await failedOnboarding(services, actor, retryOf);
  const added = Object.keys(addedByProject(onboardingPipeline(services).params)).map((name) => [
    name,
    values.text(name),
  ]);
  const given = { ...text, ...Object.fromEntries(added), mdsUrl, ...credentialParams(values) };
  if (retried) {
    const { text: carried, market } = await retryFields(context, retried);
    for (const field of ["warehouses", "deploymentSpots", "shifts"]) {
      // Places too many for a text box were not in the form. An emptied one may be the very correction.
      if (!fitsBox(carried[field])) given[field] ??= carried[field];
      else if (market?.unfinished) given[field] ??= "";
    }
  }

  const batchId = retried?.groupId?.startsWith("batch-") ? retried.groupId : undefined;
  const place = await context.place();
  const result = await onboard(services, actor, {
    params: Object.fromEntries(
      Object.entries(given).filter(([, value]) => value !== undefined),
    ) as JsonObject,
    confirm,
    editing: key && seen ? { key, seen } : undefined,
    retried,
    beforeStart: ({ city }) => refuseIfClosed(context, `${city} was not onboarded`),
    idempotencyKey: requestId,
    groupId: batchId,
    onCreated: (tx, run) =>
      follow(services, tx, {
        // In a batch's message the corrected city takes the place of the one that failed.
        replaces: batchId ? retryOf : undefined,
        key: batchId ?? `run:${run.id}`,
        runIds: [run.id],
        ...place,
      }),
  }).catch((error: unknown) => blameInputs(error, values));

  if (result.outcome === "repeated") return alreadyStarted(result.request.city);
  if (result.outcome === "preview")
    return formFor(
      context,
      text,
      signInOf(values),
      { ...metadata, confirm: result.fingerprint },
      result.preview,
    );
}
