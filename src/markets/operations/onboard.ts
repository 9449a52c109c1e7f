import { hash } from "node:crypto";
import { marketAsText } from "../../../blocks/markets/detail-inputs.ts";
import { type Actor, authorize } from "../../model/permissions.ts";
import { editedFields, type Seen } from "../../model/edits.ts";
import { Refusal } from "../../model/errors.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Run } from "../../model/run.ts";
import { trigger } from "../../operations/runs/trigger.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import type { Services } from "../../services.ts";
import {
  HISTORY_REPLACED,
  historyDaysOf,
  HOW_TO_ANSWER,
  onboardingChanges,
  sameFeedQuestion,
  sharedFeedWarning,
} from "../changes.ts";
import {
  addedByProject,
  type CityRequest,
  ONBOARD_CITY,
  paramsOf,
  readCityRequest,
  refuseFields,
} from "../city-request.ts";
import { marketsSharingCredentials, tryFeed } from "../feed-access.ts";
import { keyClash } from "../market.ts";
import { credentialsFrom } from "../mds/credentials.ts";
import { loadMarket, loadOverviews } from "../tables/markets.ts";
import { dropMisnamed, pausesOnSync } from "./life-cycle.ts";
import { keyOnboardedBy, marketsBeingOnboarded, wasStarted } from "./read.ts";

export interface OnboardRequest {
  /** The parameters of `onboard-city`, as typed. */
  params: JsonObject;
  /** Goes ahead with an update, or past a warning: true for any, or the `fingerprint` of the preview that the person saw. */
  confirm?: string | boolean;
  idempotencyKey?: string;
  groupId?: string;
  /** The market that the form was filled in with, and how it was then. Only what the person changed is applied. */
  editing?: { key: string; seen: Seen } | undefined;
  /** The failed onboarding that this one corrects. */
  retried?: Run | undefined;
  /** Called once the feed has answered, which takes a while. It throws to start nothing. */
  beforeStart?: (request: CityRequest) => Promise<void>;
  onCreated?: (tx: Transaction, run: Run) => Promise<void>;
}

/** What a person must see before an onboarding goes ahead. */
export interface Preview {
  /** What would change, if the market exists and has finished onboarding. */
  changes?: string[] | undefined;
  warning?: string | undefined;
  /** Whether a new URL is the same feed. To be answered with the parameter `sameFeed`. */
  question?: string | undefined;
}

export type Onboarding =
  | { outcome: "preview"; request: CityRequest; preview: Preview; fingerprint: string }
  | { outcome: "started" | "repeated"; request: CityRequest; run: Run };

export function alreadyOnboarding({ city, operator }: CityRequest): string {
  return `${city} (${operator}) is being onboarded already. Wait for that to finish, or cancel it.`;
}

/** For a market that exists, fills in what was left out or left alone, so that it stays as it is. */
export async function overExisting(
  { db, clock }: Services,
  params: JsonObject,
  editing?: OnboardRequest["editing"],
): Promise<JsonObject> {
  const market = await loadMarket(db, keyOnboardedBy({ params }));
  if (!market) return params;
  const historyDays = historyDaysOf(market, clock.now());
  const { name: city, operator, mdsUrl, timezone } = market;
  if (editing?.key !== market.key)
    return { mdsUrl, timezone, ...params, historyDays: params.historyDays ?? historyDays };
  const edited = editedFields(params, editing.seen, marketAsText(market)) as JsonObject;
  return { city, operator, mdsUrl, timezone, historyDays, ...edited };
}

/** Starts `onboard-city` only once the fields are right and the feed has answered. An update is previewed first. */
export async function onboard(services: Services, actor: Actor, asked: OnboardRequest): Promise<Onboarding> {
  const { db, project } = services;
  const { confirm, idempotencyKey, groupId, retried, onCreated } = asked;
  authorize(project.settings, actor, { kind: "partitions" });
  const params = await overExisting(services, asked.params, asked.editing);
  const read = readCityRequest(params, project.settings.mds);
  const credentials = credentialsFrom(params);
  if (typeof credentials === "string") throw refuseFields({ ...read.problems, credentials });
  if (read.problems) throw refuseFields(read.problems);
  const { request } = read;

  const underWay = (await marketsBeingOnboarded(db)).has(request.key);
  const isRepeat = idempotencyKey !== undefined && (await wasStarted(db, idempotencyKey));
  if (!isRepeat) {
    if (underWay)
      throw new Refusal("conflict", alreadyOnboarding(request), { city: alreadyOnboarding(request) });
    const { changes, question } = await previewUpdate(services, request, credentials !== undefined);
    await tryFeed(services, request, credentials);
    const others = (await marketsSharingCredentials(db, request)).filter(
      ({ key, unfinished }) => !(unfinished && retried && key === keyOnboardedBy(retried)),
    );
    const warning = sharedFeedWarning(request, others);
    // The answer to the question is given after the preview, so it is no part of what was seen.
    const shown = [request.key, changes?.filter((line) => line !== HISTORY_REPLACED), warning, question];
    const fingerprint = hash("sha1", JSON.stringify(shown), "base64url");
    if ((changes || warning || question) && confirm !== true && confirm !== fingerprint)
      return { outcome: "preview", request, preview: { changes, warning, question }, fingerprint };
    if (question && request.sameFeed === undefined)
      throw refuseFields({ sameFeed: `${question} ${HOW_TO_ANSWER}` });
    await asked.beforeStart?.(request);
  }

  const { run, created } = await trigger(services, actor, {
    pipeline: ONBOARD_CITY,
    params: {
      ...addedByProject(params),
      ...paramsOf(request),
      mdsToken: params.mdsToken ?? null,
      mdsCredentials: params.mdsCredentials ?? null,
    },
    idempotencyKey,
    groupId,
    watched: onCreated !== undefined,
    onCreated,
  });
  if (created && retried && keyOnboardedBy(retried) !== request.key)
    await dropMisnamed(services, actor, retried, `${request.city} (${request.operator})`);
  return { outcome: created ? "started" : "repeated", request, run };
}

export async function previewUpdate(
  services: Services,
  request: CityRequest,
  newCredentials: boolean,
): Promise<Preview> {
  const { db, clock } = services;
  const market = await loadMarket(db, request.key);
  const clash = keyClash(market, request.operator);
  if (clash) throw refuseFields({ city: clash });
  if (!market) return {};
  const question = await sameFeedQuestion(db, market, request);
  const [overview] = await loadOverviews(db, clock.now(), [market.key]);
  if (overview?.state === "onboarding") return { question };
  const comeback =
    overview?.state === "retired" &&
    ((await pausesOnSync(services, market)).length > 0
      ? "comes back, but a pause holds its sync"
      : "becomes active again");
  const changes = [
    comeback && `It is retired, and ${comeback}`,
    ...onboardingChanges(market, request, clock.now()),
    question !== undefined && request.sameFeed === false && HISTORY_REPLACED,
    newCredentials && `Credentials: replaced for all of ${market.operator}'s cities at this address`,
  ];
  return { changes: changes.filter((line) => line !== false), question };
}
