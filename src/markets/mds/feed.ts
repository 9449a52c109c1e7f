import { CREDENTIALS_REFUSED, FeedError } from "./feed-error.ts";
import { formatHour } from "./hours.ts";
import { linkWithinOrigin } from "./sender.ts";
import type { FeedSession } from "./session.ts";
import { jsonOf, MAX_REPLY_BYTES } from "./transport.ts";
import { type Dialect, hourlyEndpoint, recentEventsPath, type RecordKind } from "./versions.ts";

export interface FeedEndpoint {
  session: FeedSession;
  baseUrl: string;
  kind: RecordKind;
  dialect: Dialect;
}

export type Answer =
  | { outcome: "records"; records: unknown[]; statedVersion?: string }
  /** Each of these is a status that MDS gives a meaning to; the caller knows what follows from it. */
  | { outcome: "not_ready" | "not_found" | "forbidden" | "unsupported"; status: number };

interface Page {
  version?: unknown;
  error?: unknown;
  data?: Page;
  trips?: unknown;
  events?: unknown;
  status_changes?: unknown;
  links?: { next?: unknown };
}

const MAX_PAGES = 2_000;

export function fetchHour(endpoint: FeedEndpoint, hour: number): Promise<Answer> {
  const { path, parameter } = hourlyEndpoint(endpoint.kind, endpoint.dialect.version);
  return fetchPages(endpoint, path, { [parameter]: formatHour(hour) });
}

/** The hourly endpoints answer only for finished hours. */
export function fetchRecentEvents(endpoint: FeedEndpoint, from: number, to: number): Promise<Answer> {
  const query = { start_time: String(from), end_time: String(to) };
  return fetchPages(endpoint, recentEventsPath(endpoint.dialect.version), query);
}

async function fetchPages(
  endpoint: FeedEndpoint,
  path: string,
  query: Record<string, string>,
): Promise<Answer> {
  const { session, kind, dialect } = endpoint;
  let url = new URL(endpoint.baseUrl);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/${path}${dialect.trailingSlash ? "/" : ""}`;
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);

  const pages: unknown[][] = [];
  const visited = new Set<string>();
  let bytes = 0;
  while (visited.size < MAX_PAGES && bytes <= MAX_REPLY_BYTES) {
    visited.add(url.href);
    const reply = await session(url, dialect.accept);
    if (reply.status !== 200 && reply.status !== 204) {
      const answer = answerFor(reply.status, url);
      if (pages.length === 0) return answer;
      throw new FeedError("reply", `${url.host} answered HTTP ${reply.status} for page ${pages.length + 1}.`);
    }
    bytes += reply.body.length;
    const page = (reply.status === 204 ? { [kind]: [] } : jsonOf(reply)) as Page | null | undefined;
    // The shape is taken from the body, since servers do not always answer in the version they accepted.
    const holder = page?.data ?? page;
    const lists = kind === "trips" ? [holder?.trips] : [holder?.status_changes, holder?.events];
    // Servers written in Go send null for a list with nothing in it.
    const records = lists.find(Array.isArray) ?? (lists.includes(null) && !page?.error ? [] : undefined);
    if (!records)
      throw new FeedError("reply", `${url.host}${url.pathname} did not answer with a list of MDS ${kind}.`);
    pages.push(records);

    const next = page?.links?.next;
    if (typeof next === "string" && next !== "") url = linkWithinOrigin(next, url, "links its next page");
    if (visited.has(url.href)) {
      const statedVersion = typeof page?.version === "string" ? page.version : undefined;
      return { outcome: "records", records: pages.length === 1 ? records : pages.flat(), statedVersion };
    }
  }
  throw new FeedError(
    "too_large",
    `${url.host} sent more than ${MAX_PAGES} pages or ${MAX_REPLY_BYTES / 2 ** 20} MB for one hour.`,
  );
}

function answerFor(status: number, url: URL): Answer {
  if (status === 401) throw refusedCredentials(url, status);
  if (status === 102 || status === 202) return { outcome: "not_ready", status };
  if (status === 404 || status === 410) return { outcome: "not_found", status };
  return { outcome: status === 403 ? "forbidden" : "unsupported", status };
}

export function refusedCredentials(url: URL, status: number): FeedError {
  return new FeedError(
    "credentials",
    `${url.host} ${CREDENTIALS_REFUSED} (HTTP ${status}). Check that they are current and cover this city.`,
  );
}
