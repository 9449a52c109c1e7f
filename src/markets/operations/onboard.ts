import { hash } from "node:crypto";
import { authorize } from "../../access/permissions.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Run } from "../../model/run.ts";
import { trigger } from "../../operations/trigger.ts";
import type { Services } from "../../services.ts";
import type { Transaction } from "../../storage/database.ts";
import { onboardingChanges, sharedFeedWarning } from "../changes.ts";
import {
  addedByProject,
  type CityRequest,
  describeProblems,
  ONBOARD_CITY,
  paramsOf,
  readCityRequest,
} from "../city-request.ts";
import type { Problems } from "../details.ts";
import { marketsSharingCredentials } from "../feed-access.ts";
import { keyClash, loadMarket } from "../market.ts";
import { credentialsFrom } from "../mds/credentials.ts";
import { loadOverviews } from "../overview.ts";
import { tryFeed } from "./feed-check.ts";
import { marketsBeingOnboarded } from "./find.ts";

export interface OnboardRequest {
  /** The parameters of `onboard-city`, as typed. */
  params: JsonObject;
  /** Goes ahead with an update, or past a warning: true for any, or the `fingerprint` of the preview that the person saw. */
  confirm?: string | boolean;
  idempotencyKey?: string;
  groupId?: string;
  onCreated?: (tx: Transaction, run: Run) => Promise<void>;
}

export type Onboarding =
  | {
      outcome: "preview";
      request: CityRequest;
      changes: string[] | undefined;
      warning: string | undefined;
      fingerprint: string;
    }
  | { outcome: "started" | "repeated"; request: CityRequest; run: Run };

export function refuseFields(problems: Problems): Refusal {
  return new Refusal("invalid", describeProblems(problems), problems);
}

export function alreadyOnboarding({ city, operator }: CityRequest): string {
  return `${city} (${operator}) is being onboarded already. Wait for that to finish, or cancel it.`;
}

/** Starts `onboard-city` only once the fields are right and the feed has answered. An update is previewed first. */
export async function onboard(services: Services, actor: Actor, asked: OnboardRequest): Promise<Onboarding> {
  const { db, project } = services;
  const { params, confirm, idempotencyKey, groupId, onCreated } = asked;
  authorize(project.settings, actor, { kind: "markets" });
  const read = readCityRequest(params, project.settings.mds);
  const credentials = credentialsFrom(params);
  if (typeof credentials === "string") throw refuseFields({ ...read.problems, credentials });
  if (read.problems) throw refuseFields(read.problems);
  const { request } = read;

  const underWay = (await marketsBeingOnboarded(db)).has(request.key);
  const isRepeat =
    idempotencyKey !== undefined &&
    (
      await db.query("select from runs where pipeline = $1 and idempotency_key = $2", [
        ONBOARD_CITY,
        idempotencyKey,
      ])
    ).length > 0;
  if (!isRepeat) {
    if (underWay)
      throw new Refusal("conflict", alreadyOnboarding(request), { city: alreadyOnboarding(request) });
    const changes = await changesToExisting(services, request, credentials !== undefined);
    await tryFeed(services, request, credentials);
    const warning = sharedFeedWarning(request, await marketsSharingCredentials(db, request));
    const fingerprint = hash("sha1", JSON.stringify([request.key, changes, warning]), "base64url");
    if ((changes || warning) && confirm !== true && confirm !== fingerprint)
      return { outcome: "preview", request, changes, warning, fingerprint };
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
  return { outcome: created ? "started" : "repeated", request, run };
}

/** Undefined for a market that is new, or that never finished onboarding. */
export async function changesToExisting(
  { db, clock }: Services,
  request: CityRequest,
  newCredentials: boolean,
): Promise<string[] | undefined> {
  const market = await loadMarket(db, request.key);
  const clash = keyClash(market, request.operator);
  if (clash) throw refuseFields({ city: clash });
  const [overview] = market ? await loadOverviews(db, clock.now(), [market.key]) : [];
  if (!market || overview?.state === "onboarding") return undefined;
  return [
    ...(overview?.state === "retired" ? ["It is retired, and becomes active again"] : []),
    ...onboardingChanges(market, request, clock.now()),
    ...(newCredentials
      ? [`Credentials: replaced for all of ${market.operator}'s cities at this address`]
      : []),
  ];
}
