import { Refusal } from "../model/errors.ts";
import type { Settings } from "../model/settings.ts";
import type { Sql } from "../platform/storage/database.ts";
import { readSecret } from "../platform/tables/secrets.ts";
import type { Services } from "../services.ts";
import { type CityRequest, DEFAULT_HISTORY_DAYS, describeProblems, refuseFields } from "./city-request.ts";
import type { Problems } from "./details.ts";
import { marketKey, slug } from "./key.ts";
import type { Market } from "./market.ts";
import { type Credentials, credentialsSchema, secretsIn } from "./mds/credentials.ts";
import { detectDialects, type FeedDialects, moreTripEnds } from "./mds/detect.ts";
import { FeedError } from "./mds/feed-error.ts";
import type { SenderOptions } from "./mds/sender.ts";
import { type FeedSession, openSession } from "./mds/session.ts";
import type { Point } from "./places.ts";
import { loadMarket, unretiredMarketsOf } from "./tables/markets.ts";
import { operatorGate } from "./tables/pace.ts";
import { latestTripEnds } from "./tables/records.ts";
import { anotherCity, contradictions } from "./whereabouts.ts";

/** What it takes to reach operators' feeds. A task's context is one; operations make one from their services. */
export interface FeedAccess {
  sql: Sql;
  settings: Settings;
  now: () => Date;
  secrets: { get(name: string): Promise<string | undefined>; hide?(value: string): void };
  signal?: AbortSignal;
}

export type Feed = Pick<Market, "operator" | "mdsUrl">;

/** The origin is part of the name, so that credentials cannot be found for any other. */
export function credentialsName({ operator, mdsUrl }: Feed): string {
  return `mds:${slug(operator)}:${new URL(mdsUrl).origin}`;
}

export function missingCredentials({ operator, mdsUrl }: Feed): FeedError {
  return new FeedError(
    "credentials",
    `No credentials are stored for ${operator} at ${new URL(mdsUrl).origin}. Give them once, and its other cities there will use them.`,
  );
}

export async function storedCredentials(access: FeedAccess, feed: Feed): Promise<Credentials> {
  const stored = await access.secrets.get(credentialsName(feed));
  if (stored === undefined) throw missingCredentials(feed);
  return credentialsSchema.parse(JSON.parse(stored));
}

type Patience = Pick<SenderOptions, "tries" | "timeoutMs">;

export function sessionFor(
  access: FeedAccess,
  feed: Feed,
  credentials: Credentials,
  patience?: Patience,
): FeedSession {
  const { mds } = access.settings;
  for (const secret of secretsIn(credentials)) access.secrets.hide?.(secret);
  return openSession({
    origin: new URL(feed.mdsUrl).origin,
    credentials,
    allowHosts: mds.allowHosts,
    gate: operatorGate(access.sql, slug(feed.operator), mds),
    signal: access.signal,
    ...patience,
  });
}

/** The operator's markets that are not retired and use the same credentials as this feed. */
export async function marketsSharingCredentials(sql: Sql, feed: Feed): Promise<Market[]> {
  const markets = await unretiredMarketsOf(sql, slug(feed.operator));
  return markets.filter((market) => credentialsName(market) === credentialsName(feed));
}

/** The feed works, but its trips are not where the fields say that the market is. */
export class Misplaced extends FeedError {
  readonly problems: Problems;

  constructor(problems: Problems) {
    super("address", describeProblems(problems));
    this.problems = problems;
  }
}

/** Fewer than this may be an operator's test rides. */
const ENOUGH_TRIP_ENDS = 20;

/**
 * Reads real hours from the feed, with the credentials given or else those stored, and changes nothing.
 * A city's zone and places must fit the trips in them.
 * Given credentials would replace the operator's, so they must also work for a city that it already has.
 */
export async function checkFeed(
  access: FeedAccess,
  feed: Feed & Partial<Pick<CityRequest, "historyDays" | "city" | "details" | "sameFeed">>,
  given: Credentials | undefined,
  patience?: Patience,
): Promise<FeedDialects> {
  const session = sessionFor(access, feed, given ?? (await storedCredentials(access, feed)), patience);
  const { mdsUrl: baseUrl, city, details, historyDays = DEFAULT_HISTORY_DAYS } = feed;
  const { trips, events, tripEnds } = await detectDialects(session, baseUrl, access.now(), historyDays);
  const dialects = { trips, events };
  if (city !== undefined) {
    // A market's new URL must also fit what is known of it already.
    const market = await loadMarket(access.sql, marketKey(feed.operator, city));
    const moving = market?.mdsUrl === baseUrl ? undefined : market;
    const stored = moving && feed.sameFeed ? await latestTripEnds(access.sql, moving.id) : [];
    const stated = { ...moving, ...details, name: city };
    const judge = (ends: Point[]): Problems | undefined =>
      anotherCity(ends, stored, stated) ?? contradictions(ends, stated);
    let problems = judge(tripEnds);
    if (problems && tripEnds.length < ENOUGH_TRIP_ENDS) {
      const more = await moreTripEnds(
        { session, baseUrl, kind: "trips", dialect: trips },
        access.now(),
        historyDays,
      );
      problems = judge([...tripEnds, ...more]);
    }
    if (problems) throw new Misplaced(problems);
  }
  if (!given || (await access.secrets.get(credentialsName(feed))) === JSON.stringify(given)) return dialects;

  const other = (await marketsSharingCredentials(access.sql, feed)).find(
    ({ mdsUrl }) => mdsUrl !== feed.mdsUrl,
  );
  if (other)
    await detectDialects(session, other.mdsUrl, access.now(), 1).catch((error: unknown) => {
      if (!(error instanceof FeedError)) throw error;
      if (error.fault !== "credentials") return;
      throw new FeedError(
        "credentials",
        `These credentials do not work for ${other.name}, and all of ${other.operator}'s cities at this address share one set.`,
      );
    });
  return dialects;
}

export function describeDialects({ trips, events }: FeedDialects): string {
  if (!events) return `MDS ${trips.version}, trips only`;
  return events.version === trips.version
    ? `MDS ${trips.version}`
    : `MDS ${trips.version} trips, ${events.version} events`;
}

/** Long enough for a slow feed; an operator that has asked for a long pause must not leave a person waiting. */
const CHECK_WITHIN_MS = 60_000;

/** For a check that a person is waiting for. */
const IMPATIENT: Patience = { tries: 1, timeoutMs: 20_000 };

/** Tries a feed for someone who is waiting. A refusal blames `credentials`, the sign-in's URL, `mdsUrl`, or one that the trips contradict. */
export async function tryFeed(
  { db, project, clock, secretBox }: Services,
  feed: Feed,
  credentials: Credentials | undefined,
): Promise<FeedDialects> {
  const signal = AbortSignal.timeout(CHECK_WITHIN_MS);
  const secrets: FeedAccess["secrets"] = { get: (name) => readSecret(db, secretBox, name) };
  const access: FeedAccess = { sql: db, settings: project.settings, now: () => clock.now(), secrets, signal };
  try {
    return await checkFeed(access, feed, credentials, IMPATIENT);
  } catch (thrown) {
    const error = signal.aborted
      ? new FeedError("busy", "The feed is too busy to be checked now. Try again in a few minutes.")
      : thrown;
    if (error instanceof Misplaced) throw refuseFields(error.problems);
    if (!(error instanceof FeedError)) throw error;
    // Stored credentials have no fields of their own in a form.
    const signIn = error.signInField && (credentials ? error.signInField : "credentials");
    const field = signIn ?? (error.fault === "credentials" ? "credentials" : "mdsUrl");
    throw new Refusal("invalid", error.message, { [field]: error.message });
  }
}
