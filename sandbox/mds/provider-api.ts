import type { IncomingHttpHeaders } from "node:http";
import { hourOf } from "../../src/markets/mds/hours.ts";
import { HOUR } from "../../src/model/clock.ts";
import type { RawRecord } from "../../src/markets/mds/records.ts";
import {
  hourlyEndpoint,
  type MdsVersion,
  mediaType,
  recentEventsPath,
  type RecordKind,
} from "../../src/markets/mds/versions.ts";
import { eventsOf, type SampleTrip } from "./activity.ts";
import { eventRecord, replyBody, tripRecord } from "./wire.ts";

export interface SampleRequest {
  url: URL;
  headers: IncomingHttpHeaders;
  city: string;
  /** The path below the city, such as "trips" or "events/recent". */
  endpoint: string;
  kind: RecordKind;
  /** As asked for, such as "2027-03-05T14". Only the hourly endpoints have one. */
  hour?: string;
}

export interface SampleReply {
  /** 102 is sent as real feeds send it: with no final reply. */
  status: number;
  headers?: Record<string, string>;
  body?: unknown;
}

export interface ProviderOptions {
  now: () => Date;
  versions: MdsVersion[];
  /** Splits replies into pages, which MDS forbids for hours and operators do anyway. */
  pageSize?: number;
  /** Changes the records of a reply, to imitate a feed's deviations. */
  alter?: (records: RawRecord[], request: SampleRequest) => unknown[];
}

export function describeRequest(url: URL, headers: IncomingHttpHeaders): SampleRequest {
  const [city = "", ...rest] = url.pathname.split("/").filter(Boolean);
  const endpoint = rest.join("/");
  const kind = endpoint === "trips" ? "trips" : "events";
  const hour = url.searchParams.get(kind === "trips" ? "end_time" : "event_time") ?? undefined;
  return { url, headers, city, endpoint, kind, hour };
}

export function refusal(status: number, description: string): SampleReply {
  return {
    status,
    body: { error: String(status), error_description: description, error_details: [description] },
  };
}

/** Answers an authenticated request as the MDS Provider API says to. */
export function answerProvider(
  request: SampleRequest,
  options: ProviderOptions,
  tripsOf: (city: string, hour: number) => SampleTrip[],
): SampleReply {
  const { url, city, endpoint, kind } = request;
  const version = options.versions.find((offered) => request.headers.accept?.includes(mediaType(offered)));
  if (!version) return refusal(406, `This feed speaks MDS ${options.versions.join(", ")}.`);

  const now = options.now().getTime();
  const recent = endpoint === recentEventsPath(version);
  if (!recent && endpoint !== hourlyEndpoint(kind, version).path) return refusal(404, "No such endpoint.");
  const from = recent
    ? Number(url.searchParams.get("start_time") ?? NaN)
    : Date.parse(`${request.hour}:00:00Z`);
  const to = recent ? Math.min(now, Number(url.searchParams.get("end_time") ?? NaN)) : from + HOUR;
  if (Number.isNaN(from + to) || (recent && from < now - 14 * 24 * HOUR))
    return refusal(400, "Bad or missing time.");
  if (to > now) return refusal(404, "That hour has not finished.");

  const records: RawRecord[] = [];
  if (kind === "trips") for (const trip of tripsOf(city, from)) records.push(tripRecord(trip, version));
  // A trip that ends in the next hour may have started in this one.
  else
    for (let hour = hourOf(from); hour < to + HOUR; hour += HOUR)
      for (const event of eventsOf(tripsOf(city, hour)))
        if (event.time >= from && event.time < to) records.push(eventRecord(event, version));

  const all = options.alter?.(records, request) ?? records;
  const headers = { "content-type": mediaType(version) };
  if (!options.pageSize) return { status: 200, headers, body: replyBody(kind, all, version) };
  const offset = Number(url.searchParams.get("offset"));
  const end = offset + options.pageSize;
  const next = new URL(url);
  next.searchParams.set("offset", String(end));
  const links = { next: end < all.length ? next.href : null };
  return { status: 200, headers, body: { ...replyBody(kind, all.slice(offset, end), version), links } };
}
