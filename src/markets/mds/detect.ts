import { type Answer, type FeedEndpoint, fetchHour, refusedCredentials } from "./feed.ts";
import { FeedError } from "./feed-error.ts";
import { hourOf } from "./hours.ts";
import { HOUR } from "../../model/clock.ts";
import type { Point } from "../places.ts";
import { sentPositions } from "./records.ts";
import type { FeedSession } from "./session.ts";
import {
  candidateDialects,
  type Dialect,
  isVersion2,
  MDS_VERSIONS,
  RECORD_KINDS,
  type RecordKind,
} from "./versions.ts";

/** A feed may offer no events. */
export interface FeedDialects {
  trips: Dialect;
  events: Dialect | null;
}

/** Hours ago: past the usual publication lag, at different times of day, then further back for a paused service. */
const PROBE_AGES = [6, 13, 26, 2, 24 * 7 + 3, 24 * 30 + 9];

export interface Detection extends FeedDialects {
  /** The kinds whose version was shown by records. The others were only accepted. */
  proven: RecordKind[];
  /** Where some of its trips ended, as sent. */
  tripEnds: Point[];
}

function probeHours(now: Date, historyDays: number): number[] {
  return [...PROBE_AGES, historyDays * 24 - 1].map((age) => hourOf(now) - age * HOUR);
}

/** Finds how a feed wants to be asked by reading real hours, since accepting a version proves nothing. */
export async function detectDialects(
  session: FeedSession,
  baseUrl: string,
  now: Date,
  historyDays: number,
): Promise<Detection> {
  const hours = probeHours(now, historyDays);
  const trips = await probe({ session, baseUrl, kind: "trips" }, candidateDialects(), hours);
  if (!trips.dialect) throw explain(trips.refusals, new URL(baseUrl));

  const { dialect, hour } = trips;
  const others = candidateDialects().filter(({ accept }) => accept !== dialect.accept);
  const candidates = [
    dialect,
    ...others.map((other) => ({ ...other, trailingSlash: dialect.trailingSlash })),
  ];
  const events = await probe({ session, baseUrl, kind: "events" }, candidates, [
    ...new Set([hour, ...hours]),
  ]);
  // Events that are only late or broken for now must not be taken for events that are not offered.
  const offered =
    !events.dialect && events.refusals.some(({ outcome }) => outcome === "not_ready" || outcome === "busy");
  return {
    trips: dialect,
    events: events.dialect ?? (offered ? dialect : null),
    proven: RECORD_KINDS.filter((kind) => ({ trips, events })[kind].records?.length),
    tripEnds: sentPositions(trips.records),
  };
}

/** Trip ends from all the hours that detection may try, for when one hour's are too few to go by. */
export async function moreTripEnds(trips: FeedEndpoint, now: Date, historyDays: number): Promise<Point[]> {
  const ends: Point[] = [];
  for (const hour of probeHours(now, historyDays)) {
    const answer = await fetchHour(trips, hour).catch(asMiss);
    if (answer.outcome === "records") ends.push(...sentPositions(answer.records));
  }
  return ends;
}

type Miss = Exclude<Answer, { outcome: "records" }> | { outcome: "busy" | "reply"; error: FeedError };
type Found = { dialect: Dialect; hour: number; records: unknown[] };
type Probed = Found | { dialect?: undefined; records?: undefined; refusals: Miss[] };

/** One hour may be broken. This many mean that the server is. */
const MOST_BUSY_REPLIES = 3;
const HOURS_FOR_EACH_SPELLING = 2;

async function probe(
  feed: Omit<FeedEndpoint, "dialect">,
  dialects: Dialect[],
  hours: number[],
): Promise<Probed> {
  const refusals: Miss[] = [];
  const candidates = new Set(dialects);
  // Some servers answer a version that they lack with an empty list, so that counts only if no records are found.
  let empty: Found | undefined;
  const askedAhead = new Map<string, Answer | Miss>();
  const keyOf = ({ accept, trailingSlash }: Dialect, hour: number): string =>
    `${accept} ${trailingSlash} ${hour}`;
  const ask = async (dialect: Dialect, hour: number): Promise<Answer | Miss> =>
    askedAhead.get(keyOf(dialect, hour)) ?? fetchHour({ ...feed, dialect }, hour).catch(asMiss);
  for (const [index, hour] of hours.entries()) {
    const pathsWithoutHour: Dialect[] = [];
    const emptyVersions = new Set<string>();
    for (const dialect of candidates) {
      // Each spelling of a version gets a few hours, so that a feed with no records is not asked hundreds of times.
      if (index >= HOURS_FOR_EACH_SPELLING && emptyVersions.has(dialect.version)) continue;
      if (pathsWithoutHour.some((other) => samePath(feed.kind, other, dialect))) continue;
      const answer = await ask(dialect, hour);
      if (answer.outcome === "records") {
        const found = {
          dialect: asStated(feed.kind, dialect, answer.statedVersion),
          hour,
          records: answer.records,
        };
        if (found.records.length > 0) return found;
        empty ??= found;
        emptyVersions.add(dialect.version);
        continue;
      }
      refusals.push(answer);
      const seen = refusals.filter(({ outcome }) => outcome === answer.outcome).length;
      if (answer.outcome === "busy" && seen === MOST_BUSY_REPLIES) return empty ?? { refusals };
      // These say nothing about the version, so the same path is asked again for another hour.
      if (["not_found", "not_ready", "busy"].includes(answer.outcome)) pathsWithoutHour.push(dialect);
      else candidates.delete(dialect);
      // A server that wants a trailing slash answers 404 without one.
      if (answer.outcome === "not_found" && seen === 1 && !empty && feed.kind === "trips")
        for (const other of dialects) candidates.add({ ...other, trailingSlash: true });
    }
    // It looks like a wrong URL, and someone may be waiting to hear so: the other hours are asked for together.
    if (index === 0 && !empty && refusals.every(({ outcome }) => outcome === "not_found"))
      // A request that fails is made again in its turn, which reports it.
      await Promise.allSettled(
        hours.slice(1).map(async (later) => {
          for (const dialect of pathsWithoutHour)
            askedAhead.set(keyOf(dialect, later), await ask(dialect, later));
        }),
      );
  }
  return empty ?? { refusals };
}

function samePath(kind: RecordKind, a: Dialect, b: Dialect): boolean {
  return (
    a.trailingSlash === b.trailingSlash &&
    (kind === "trips" || isVersion2(a.version) === isVersion2(b.version))
  );
}

function asMiss(error: unknown): Miss {
  if (error instanceof FeedError && (error.fault === "reply" || error.fault === "busy"))
    return { outcome: error.fault, error };
  throw error;
}

/** Many servers ignore Accept. The body's own version is believed, unless that would change the path that worked. */
function asStated(kind: RecordKind, dialect: Dialect, stated = ""): Dialect {
  const version = MDS_VERSIONS.find((known) => stated.startsWith(known));
  return version && samePath(kind, dialect, { ...dialect, version }) ? { ...dialect, version } : dialect;
}

function explain(refusals: Miss[], url: URL): FeedError {
  for (const miss of refusals) if (miss.outcome === "busy") return miss.error;
  const outcomes = new Set(refusals.map(({ outcome }) => outcome));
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
