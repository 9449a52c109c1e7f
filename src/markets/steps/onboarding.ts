import type { TaskContext } from "../../definitions/task-context.ts";
import { PermanentError } from "../../model/errors.ts";
import type { JsonObject } from "../../model/json.ts";
import { count, plural } from "../../model/text/words.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type Boundary, boundaryFromTrips, describeBoundary } from "../boundary/measure.ts";
import { historyStart, HOW_TO_ANSWER, sameFeedQuestion } from "../changes.ts";
import { type CityRequest, describeProblems, readCityRequest } from "../city-request.ts";
import { checkFeed, credentialsName, describeDialects } from "../feed-access.ts";
import { slug } from "../key.ts";
import {
  hasWholeHistory,
  keyClash,
  type Market,
  MARKET_SET,
  NO_DETAILS,
  partitionValues,
} from "../market.ts";
import { credentialsFrom } from "../mds/credentials.ts";
import type { FeedDialects } from "../mds/detect.ts";
import { FeedError } from "../mds/feed-error.ts";
import { dropOrphanedRecords } from "../tables/hours.ts";
import {
  deleteProvisionalBoundary,
  forgetHistory,
  hasStoredCredentials,
  isSettled,
  loadBoundary,
  loadMarket,
  lockMarket,
  noteStoredCredentials,
  saveBoundary,
  saveMarket,
  settleOnboardings,
  setUnfinished,
} from "../tables/markets.ts";

export type StepContext = Omit<TaskContext<unknown, unknown>, "inputs">;

export type CreatedMarket = Pick<Market, "key" | "name" | "operator" | "timezone">;
export type AssignedBoundary = Pick<Boundary, "areaKm2" | "parts" | "coverage">;

function requestOf({ params, settings }: StepContext): CityRequest {
  const read = readCityRequest(params as JsonObject, settings.mds);
  if (read.problems) throw new PermanentError(describeProblems(read.problems));
  return read.request;
}

export async function marketOf({ sql }: StepContext, key: string, missing?: string): Promise<Market> {
  const market = await loadMarket(sql, key);
  if (!market) throw new PermanentError(missing ?? `There is no market "${key}". Onboard it first.`);
  return market;
}

function settledMarket(context: StepContext, { key, city }: CityRequest): Promise<Market> {
  return marketOf(context, key, `${city} was deleted after this onboarding. Onboard it anew.`);
}

async function refuseGuess(sql: Sql, market: Market | undefined, request: CityRequest): Promise<void> {
  const question = request.sameFeed === undefined && (await sameFeedQuestion(sql, market, request));
  if (question) throw new PermanentError(`${question} ${HOW_TO_ANSWER}`);
}

/** Everything that can be wrong with the request is found here at the latest, before a market or credentials are stored. */
export async function checkCredentials(context: StepContext): Promise<FeedDialects> {
  const request = requestOf(context);
  const { sql, run } = context;
  if (await isSettled(sql, request.key, run.id)) {
    context.progress("checked already");
    return (await settledMarket(context, request)).dialects;
  }
  const given = (await hasStoredCredentials(sql, run.id))
    ? undefined
    : credentialsFrom(context.params as JsonObject);
  if (typeof given === "string") throw new PermanentError(given);
  const existing = await loadMarket(sql, request.key);
  const clash = keyClash(existing, request.operator);
  if (clash) throw new PermanentError(clash);
  await refuseGuess(sql, existing, request);
  const dialects = await checkFeed(context, request, given, { tries: 2 }).catch(failFastForPeople);
  if (given) {
    await context.secrets.set(credentialsName(request), JSON.stringify(given));
    await noteStoredCredentials(sql, run.id);
  }
  context.progress(describeDialects(dialects));
  return dialects;
}

async function applyRequest(
  context: StepContext,
  request: CityRequest,
  dialects: FeedDialects,
  extras: JsonObject,
): Promise<Market> {
  const { sql, partitions, run } = context;
  const { key, city, operator, mdsUrl, historyDays, sameFeed, details } = request;
  // This comes first, since the rest is not repeated once it has been done.
  if (
    (await loadMarket(sql, key))?.unfinished === false &&
    (await partitions.get(MARKET_SET, key))?.retiredAt
  )
    await partitions.put(MARKET_SET, key, { active: true });
  return sql.transaction(async (tx) => {
    const existing = await lockMarket(tx, key);
    await refuseGuess(tx, existing, request);
    if (existing && existing.mdsUrl !== mdsUrl && !sameFeed) await forgetHistory(tx, existing);
    const market = await saveMarket(tx, {
      ...NO_DETAILS,
      ...existing,
      ...details,
      key,
      name: city,
      operator,
      operatorKey: slug(operator),
      mdsUrl,
      dialects,
      extras: { ...existing?.extras, ...extras },
      historyFrom: historyStart(context.now(), historyDays),
      createdAt: context.now(),
    });
    if (!existing) await setUnfinished(tx, key, true);
    await settleOnboardings(tx, key, run.id);
    return market;
  });
}

export async function createMarket(
  context: StepContext,
  dialects: FeedDialects,
  extras: JsonObject,
): Promise<CreatedMarket> {
  const request = requestOf(context);
  const { key } = request;
  const settled = await isSettled(context.sql, key, context.run.id);
  const market = await (settled
    ? settledMarket(context, request)
    : applyRequest(context, request, dialects, extras));
  if (request.sameFeed === false) await dropOrphanedRecords(context.sql);
  const { warehouses, deploymentSpots, shifts, vans } = market;
  const facts = [
    warehouses.length > 0 && plural(warehouses.length, "warehouse"),
    deploymentSpots.length > 0 && plural(deploymentSpots.length, "deployment spot"),
    shifts.length > 0 && plural(shifts.length, "shift"),
    vans !== null &&
      `${plural(vans, "van")}${market.vanCapacity === null ? "" : ` carrying ${count(market.vanCapacity)} each`}`,
  ];
  context.progress(settled ? "its settings stay as they are" : facts.filter(Boolean).join(", ") || key);
  return { key, name: market.name, operator: market.operator, timezone: market.timezone };
}

/** Opening its key starts every pipeline that runs for each market, and `mds-sync` if that did not start early. */
export async function setUpSync(context: StepContext, key: string): Promise<void> {
  const market = await marketOf(context, key);
  const { retiredAt } = await context.partitions.put(MARKET_SET, key, {
    timezone: market.timezone,
    values: partitionValues(market),
    onlyFor: null,
    ...(market.unfinished && { active: true }),
  });
  await setUnfinished(context.sql, key, false);
  context.progress(retiredAt ? "none: the market stays retired" : "it syncs every 5 minutes");
}

/** Derives the boundary from the trips so far. Gives the one that the market then has, and whether that is new. */
export async function redrawBoundary(
  context: StepContext,
  key: string,
): Promise<{ boundary: Boundary | undefined; isNew: boolean }> {
  const { sql } = context;
  const market = await marketOf(context, key);
  const existing = await loadBoundary(sql, market.id);
  if (existing?.source === "uploaded") return { boundary: existing, isNew: false };
  const derived = await boundaryFromTrips(sql, market, context.now());
  if (derived && (await saveBoundary(sql, market.id, derived, { byPerson: false })))
    return { boundary: derived, isNew: true };
  if (hasWholeHistory(market)) await deleteProvisionalBoundary(sql, market.id);
  return { boundary: await loadBoundary(sql, market.id), isNew: false };
}

export async function assignBoundary(context: StepContext, key: string): Promise<AssignedBoundary | null> {
  const { progress } = context;
  const { boundary, isNew } = await redrawBoundary(context, key);
  if (!boundary) {
    progress("no boundary yet: too few trips. Upload one, or recompute it later");
    return null;
  }
  progress(`${isNew ? "" : `kept the ${boundary.source} one: `}${describeBoundary(boundary)}`);
  return { areaKm2: boundary.areaKm2, parts: boundary.parts, coverage: boundary.coverage };
}

/** Retrying a refused token or a wrong URL would only delay the alert. */
export function failFastForPeople(error: unknown): never {
  throw error instanceof FeedError && error.needsPerson ? new PermanentError(error.message) : error;
}
