import { FeedError } from "./feed-error.ts";
import { exchange, type FeedReply, type FeedRequest, type TransportOptions } from "./transport.ts";

/** How a request went, as far as the operator's limit cares. */
export interface Outcome {
  strained: boolean;
  retryAfterSeconds?: number;
}

/** Waits until the operator's limit allows one more request, and returns the way to report its end. */
export type Gate = (signal?: AbortSignal) => Promise<(outcome: Outcome) => Promise<void>>;

export interface SenderOptions extends TransportOptions {
  gate: Gate;
  /** Tries for a request that meets a server error or no answer. Default 3. */
  tries?: number;
}

interface Outgoing extends FeedRequest {
  /** More headers, made anew each time that the request goes out. */
  freshHeaders?: () => Promise<Record<string, string>>;
}

export type Send = (request: Outgoing) => Promise<FeedReply>;

/** Being told to slow down is no fault of the feed, so it gets more tries than a server error. */
const THROTTLED_TRIES_FACTOR = 4;
const MAX_REDIRECTS = 5;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

/** 501 means "this endpoint is not offered", which no wait will change. */
const isStrained = (status: number): boolean =>
  status === 429 || status === 408 || (status >= 500 && status !== 501);

/**
 * Sends within the operator's limit, tries again when the server is strained, and follows redirects within the
 * origin. The wait between tries is the gate's, so that every machine backs off together.
 */
export function createSender(options: SenderOptions): Send {
  const { gate, signal, tries = 3 } = options;

  async function sendOnce({ freshHeaders, ...request }: Outgoing): Promise<FeedReply> {
    const release = await gate(signal);
    let outcome: Outcome = { strained: false };
    try {
      const reply = await exchange(
        { ...request, headers: { ...request.headers, ...(await freshHeaders?.()) } },
        options,
      );
      if (isStrained(reply.status)) outcome = { strained: true, retryAfterSeconds: retryAfter(reply) };
      return reply;
    } catch (error) {
      // A caller that tries once is checking a URL that may be mistyped: that must not slow the operator's cities.
      outcome = { strained: tries > 1 && error instanceof FeedError && error.fault === "unreachable" };
      throw error;
    } finally {
      await release(outcome);
    }
  }

  async function sendPatiently(request: Outgoing): Promise<FeedReply> {
    for (let attempt = 1; ; attempt++) {
      let reply: FeedReply;
      try {
        reply = await sendOnce(request);
      } catch (error) {
        if (error instanceof FeedError && error.fault === "unreachable" && attempt < tries) continue;
        throw error;
      }
      if (!isStrained(reply.status)) return reply;
      if (attempt >= (reply.status === 429 ? tries * THROTTLED_TRIES_FACTOR : tries))
        throw new FeedError("busy", `${request.url.host} answered HTTP ${reply.status}.`);
    }
  }

  return async (request) => {
    let { url } = request;
    for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
      const reply = await sendPatiently({ ...request, url });
      const location = reply.header("location");
      if (!REDIRECTS.has(reply.status) || !location) return reply;
      url = linkWithinOrigin(location, url, "redirects");
    }
    throw new FeedError("reply", `${url.host} redirects more than ${MAX_REDIRECTS} times.`);
  };
}

/** Credentials go only to the origin they were stored for, whatever a reply suggests. */
export function linkWithinOrigin(link: string, from: URL, verb: string): URL {
  if (!URL.canParse(link, from.href))
    throw new FeedError("reply", `${from.host} ${verb} to something that is not a URL.`);
  const target = new URL(link, from);
  if (target.origin !== from.origin)
    throw new FeedError(
      "address",
      `${from.origin} ${verb} to ${target.origin}. Credentials are never sent to another origin: if the feed has moved, use its new URL.`,
    );
  return target;
}

function retryAfter(reply: FeedReply): number | undefined {
  const value = reply.header("retry-after");
  if (!value) return undefined;
  const date = reply.header("date");
  const serverNow = date ? Date.parse(date) : Date.now();
  const seconds = Number.isFinite(Number(value)) ? Number(value) : (Date.parse(value) - serverNow) / 1000;
  return seconds >= 0 ? seconds : undefined;
}
