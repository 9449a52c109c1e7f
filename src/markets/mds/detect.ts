import { type Answer, type Endpoint, fetchHour, refusedCredentials } from "./feed.ts";
import { FeedError } from "./feed-error.ts";
import { HOUR_MS, hourOf } from "./hours.ts";
import type { Session } from "./session.ts";
import { candidateDialects, type Dialect, MDS_VERSIONS, type RecordKind } from "./versions.ts";

/** A feed may offer no events. */
export interface FeedDialects {
  trips: Dialect;
  events: Dialect | null;
}

/** Hours ago: past the usual publication lag, at different times of day, then further back for a paused service. */
const PROBE_AGES = [6, 13, 26, 2, 24 * 7 + 3, 24 * 30 + 9];

/** Finds how a feed wants to be asked by reading real hours, since accepting a version proves nothing. */
export async function detectDialects(
  session: Session,
  baseUrl: string,
  now: Date,
  historyDays: number,
): Promise<FeedDialects> {
  const ages = [...PROBE_AGES, historyDays * 24 - 1];
  const hours = ages.map((age) => hourOf(now) - age * HOUR_MS);
  const trips = await probe({ session, baseUrl, kind: "trips" }, candidateDialects(), hours);
  if (!trips.dialect) throw explain(trips.refusals, new URL(baseUrl));

  const likeTrips = { ...trips.dialect };
  const others = candidateDialects().filter(({ accept }) => accept !== likeTrips.accept);
  const events = await probe(
    { session, baseUrl, kind: "events" },
    [likeTrips, ...others],
    [...new Set([trips.hour, ...hours])],
  );
  return { trips: trips.dialect, events: events.dialect ?? null };
}

type Refusal = Exclude<Answer, { outcome: "records" }> | FeedError;
type Probed = { dialect: Dialect; hour: number } | { dialect?: undefined; refusals: Refusal[] };

async function probe(feed: Omit<Endpoint, "dialect">, dialects: Dialect[], hours: number[]): Promise<Probed> {
  const refusals: Refusal[] = [];
  let candidates = dialects;
  for (const [round, hour] of hours.entries()) {
    const undecided: Dialect[] = [];
    for (const dialect of candidates) {
      // A 404 is about the path or the hour, so asking the same path with another Accept header is wasted.
      if (round > 0 && undecided.some((other) => samePath(feed.kind, other, dialect))) continue;
      const answer = await fetchHour({ ...feed, dialect }, hour).catch(unusableReply);
      if (!(answer instanceof FeedError) && answer.outcome === "records")
        return { dialect: asStated(feed.kind, dialect, answer.statedVersion), hour };
      refusals.push(answer);
      if (answer instanceof FeedError || answer.outcome === "unsupported" || answer.outcome === "forbidden")
        continue;
      undecided.push(dialect);
      if (feed.kind === "trips" && round === 0) break;
    }
    // A server that wants a trailing slash answers 404 before it looks at the version.
    candidates = round === 0 && undecided.length > 0 ? withTrailingSlashToo(undecided, dialects) : undecided;
  }
  return { refusals };
}

function withTrailingSlashToo(undecided: Dialect[], all: Dialect[]): Dialect[] {
  return [...undecided, ...all.map((dialect) => ({ ...dialect, trailingSlash: !dialect.trailingSlash }))];
}

function samePath(kind: RecordKind, a: Dialect, b: Dialect): boolean {
  return (
    a.trailingSlash === b.trailingSlash &&
    (kind === "trips" || (a.version === "2.0") === (b.version === "2.0"))
  );
}

function unusableReply(error: unknown): FeedError {
  if (error instanceof FeedError && error.fault === "reply") return error;
  throw error;
}

/** Many servers ignore Accept. The body's own version is believed, unless that would change the path that worked. */
function asStated(kind: RecordKind, dialect: Dialect, stated = ""): Dialect {
  const version = MDS_VERSIONS.find((known) => stated.startsWith(known));
  return version && samePath(kind, dialect, { ...dialect, version }) ? { ...dialect, version } : dialect;
}

function explain(refusals: Refusal[], url: URL): FeedError {
  const outcomes = new Set(
    refusals.map((refusal) => (refusal instanceof FeedError ? "reply" : refusal.outcome)),
  );
  const feed = `${url.host}${url.pathname}`;
  if (outcomes.has("forbidden")) return refusedCredentials(url, 403);
  if (outcomes.has("not_ready"))
    return new FeedError("busy", `${feed} says that none of the hours tried is ready yet.`);
  if (outcomes.has("not_found"))
    return new FeedError(
      "address",
      `${feed} answered 404 for every hour tried. Check the URL, above all the city in it.`,
    );
  if (outcomes.has("reply"))
    return new FeedError(
      "address",
      `${feed} answers, but not with MDS trips. Give the feed's base URL, the part before /trips.`,
    );
  return new FeedError(
    "address",
    `${feed} accepted a request for trips in none of MDS ${MDS_VERSIONS.join(", ")}.`,
  );
}
