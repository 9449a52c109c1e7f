import http, { type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https from "node:https";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { type AddressPolicy, checkAddress, guardedLookup } from "./address-guard.ts";
import { FeedError } from "./feed-error.ts";

export interface FeedRequest {
  url: URL;
  headers: Record<string, string>;
  /** Makes the request a POST. */
  body?: string;
}

export interface FeedReply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface TransportOptions extends AddressPolicy {
  signal?: AbortSignal;
  timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 60_000;
/** MDS 1.1 and 1.2 say "not ready" with 102, which in HTTP promises a final reply that then never comes. */
const WAIT_AFTER_102_MS = 2_000;
export const MAX_REPLY_BYTES = 256 * 2 ** 20;

// Our own pools: a socket that other code opened has not been through the address guard.
const agents = {
  http: new http.Agent({ keepAlive: true, timeout: 4_000 }),
  https: new https.Agent({ keepAlive: true, timeout: 4_000 }),
};

const NETWORK_CAUSES: Record<string, string> = {
  ENOTFOUND: "there is no such host",
  EAI_AGAIN: "its name could not be looked up",
  ECONNREFUSED: "it refused the connection",
  ECONNRESET: "it closed the connection",
};

/** One HTTP exchange through the address guard. It follows no redirect. */
export async function exchange(request: FeedRequest, options: TransportOptions): Promise<FeedReply> {
  const { url, body } = request;
  const { signal, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  checkAddress(url, options);
  const secure = url.protocol === "https:";
  const outgoing = (secure ? https : http).request(url, {
    method: body === undefined ? "GET" : "POST",
    headers: { "user-agent": "signalbox", "accept-encoding": "gzip", ...request.headers },
    agent: secure ? agents.https : agents.http,
    lookup: guardedLookup(url, options),
    signal,
  });
  let timedOut = false;
  const giveUp = (): void => {
    timedOut = true;
    outgoing.destroy();
  };
  const deadline = setTimeout(giveUp, timeoutMs);
  let notReady: NodeJS.Timeout | undefined;
  outgoing.on("information", ({ statusCode }) => {
    if (statusCode === 102) notReady ??= setTimeout(giveUp, WAIT_AFTER_102_MS);
  });
  try {
    const incoming = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on("response", resolve).on("error", reject).end(body);
    });
    clearTimeout(notReady);
    return {
      status: incoming.statusCode ?? 0,
      headers: incoming.headers,
      body: await readBody(incoming, url),
    };
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof FeedError) throw error;
    if (notReady) return { status: 102, headers: {}, body: Buffer.alloc(0) };
    const code = (error as NodeJS.ErrnoException).code ?? "unknown error";
    const cause = timedOut ? `no answer in ${timeoutMs / 1000} s` : (NETWORK_CAUSES[code] ?? code);
    throw new FeedError("unreachable", `Could not reach ${url.host}: ${cause}.`);
  } finally {
    clearTimeout(deadline);
    clearTimeout(notReady);
  }
}

async function readBody(incoming: IncomingMessage, url: URL): Promise<Buffer> {
  // A failure in the pipeline surfaces in the loop below.
  const stream: Readable =
    incoming.headers["content-encoding"] === "gzip" ? pipeline(incoming, createGunzip(), () => {}) : incoming;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_REPLY_BYTES)
      throw new FeedError(
        "too_large",
        `${url.host} sent more than ${MAX_REPLY_BYTES / 2 ** 20} MB in one reply.`,
      );
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}

/** The reply's JSON, or undefined if it is anything else. */
export function jsonOf(reply: FeedReply): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(reply.body));
  } catch {
    return undefined;
  }
}
