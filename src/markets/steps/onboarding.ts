import { count, plural } from "../../../blocks/words.ts";
import type { TaskContext } from "../../jobs/context.ts";
import { PermanentError } from "../../model/errors.ts";
import type { JsonObject } from "../../model/json.ts";
import { boundaryFromTrips, describeBoundary, loadBoundary, saveBoundary } from "../boundary/store.ts";
import { historyStart } from "../changes.ts";
import { type CityRequest, describeProblems, readCityRequest } from "../city-request.ts";
import { checkFeed, describeDialects, storeCredentials } from "../feed-access.ts";
import { slug } from "../key.ts";
import {
  keyClash,
  loadMarket,
  type Market,
  MARKET_SET,
  NO_DETAILS,
  partitionValues,
  saveMarket,
} from "../market.ts";
import { credentialsFrom } from "../mds/credentials.ts";
import type { FeedDialects } from "../mds/detect.ts";
import { failFastForPeople } from "./feed-errors.ts";

export type StepContext = Omit<TaskContext<unknown, unknown>, "inputs">;

export interface CreatedMarket {
  key: string;
  name: string;
  operator: string;
  timezone: string;
}

export interface AssignedBoundary {
  areaKm2: number;
  parts: number;
  coverage: number | null;
}

function requestOf({ params, settings }: StepContext): CityRequest {
  const read = readCityRequest(params as JsonObject, settings.mds);
  if (read.problems) throw new PermanentError(describeProblems(read.problems));
  return read.request;
}

export async function marketOf({ sql }: StepContext, key: string): Promise<Market> {
  const market = await loadMarket(sql, key);
  if (!market) throw new PermanentError(`There is no market "${key}". Onboard it with /onboard-city.`);
  return market;
}

/** Everything that can be wrong with the request is found here at the latest, before a market or credentials are stored. */
export async function checkCredentials(context: StepContext): Promise<FeedDialects> {
  const request = requestOf(context);
  const { sql, run } = context;
  const storedBefore = await sql.query("select from mds_credential_runs where run_id = $1", [run.id]);
  const given = storedBefore.length > 0 ? undefined : credentialsFrom(context.params as JsonObject);
  if (typeof given === "string") throw new PermanentError(given);
  const clash = keyClash(await loadMarket(sql, request.key), request.operator);
  if (clash) throw new PermanentError(clash);
  const dialects = await failFastForPeople(() => checkFeed(context, request, given, { tries: 2 }));
  if (given) {
    await storeCredentials(context, request, given);
    await sql.query("insert into mds_credential_runs values ($1) on conflict do nothing", [run.id]);
  }
  context.progress(describeDialects(dialects));
  return dialects;
}

export async function createMarket(
  context: StepContext,
  dialects: FeedDialects,
  extras: JsonObject,
): Promise<CreatedMarket> {
  const { key, city, operator, mdsUrl, historyDays, details } = requestOf(context);
  const existing = await loadMarket(context.sql, key);
  const market = await saveMarket(context.sql, {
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
  const { warehouses, deploymentSpots, shifts, vans } = market;
  const facts = [
    warehouses.length > 0 && plural(warehouses.length, "warehouse"),
    deploymentSpots.length > 0 && plural(deploymentSpots.length, "deployment spot"),
    shifts.length > 0 && plural(shifts.length, "shift"),
    vans !== null &&
      `${plural(vans, "van")}${market.vanCapacity === null ? "" : ` carrying ${count(market.vanCapacity)} each`}`,
  ];
  context.progress(facts.filter(Boolean).join(", ") || key);
  return { key, name: market.name, operator: market.operator, timezone: market.timezone };
}

/** Becoming a key of the partition set starts `mds-sync`, and every other pipeline that runs for each market. */
export async function setUpSync(context: StepContext, key: string): Promise<void> {
  const market = await marketOf(context, key);
  await context.partitions.put(MARKET_SET, key, {
    timezone: market.timezone,
    values: partitionValues(market),
    active: true,
  });
  context.progress("every 5 minutes");
}

export async function assignBoundary(context: StepContext, key: string): Promise<AssignedBoundary | null> {
  const { sql, progress } = context;
  const { id } = await marketOf(context, key);
  const existing = await loadBoundary(sql, id);
  const derived = existing?.source === "uploaded" ? null : await boundaryFromTrips(sql, id, context.now());
  if (derived) await saveBoundary(sql, id, derived);
  const boundary = derived ?? existing;
  if (!boundary) {
    progress("no boundary yet: too few trips. Upload one, or recompute it later");
    return null;
  }
  progress(`${derived ? "" : `kept the ${boundary.source} one: `}${describeBoundary(boundary)}`);
  return { areaKm2: boundary.areaKm2, parts: boundary.parts, coverage: boundary.coverage };
}
