import type { Dispatcher } from "undici";
import { type BytesReply, createHttpPool, NoReply, requestBytes } from "../../platform/http-client.ts";
import { type AddressPolicy, checkAddress, guardedLookup } from "./address-guard.ts";
import { FeedError } from "./feed-error.ts";

export interface FeedRequest {
  url: URL;
  headers: Record<string, string>;
  /** Makes the request a POST. */
  body?: string;
}

export type FeedReply = Omit<BytesReply, "ok">;

export interface TransportOptions extends AddressPolicy {
  signal?: AbortSignal;
  timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 60_000;
/** MDS 1.1 and 1.2 say "not ready" with 102, which in HTTP promises a final reply that then never comes. */
const WAIT_AFTER_102_MS = 2_000;
export const MAX_REPLY_BYTES = 256 * 2 ** 20;

// A pool for each list of allowed hosts: a socket that other code opened has not been through this address guard.
const pools = new WeakMap<object, Dispatcher>();

function poolFor({ allowHosts, resolve }: AddressPolicy): Dispatcher {
  if (!pools.has(allowHosts))
    pools.set(
      allowHosts,
      createHttpPool((origin) => guardedLookup(origin, { allowHosts, resolve })),
    );
  return pools.get(allowHosts)!;
}

const NETWORK_CAUSES: Record<string, string> = {
  ENOTFOUND: "there is no such host",
  EAI_AGAIN: "its name could not be looked up",
  ECONNREFUSED: "it refused the connection",
  ECONNRESET: "it closed the connection",
  UND_ERR_SOCKET: "it closed the connection",
};

/** One HTTP exchange through the address guard. It follows no redirect. */
export async function exchange(request: FeedRequest, options: TransportOptions): Promise<FeedReply> {
  const { url, body } = request;
  const { signal, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  checkAddress(url, options);
  const stop = new AbortController();
  let notReady: NodeJS.Timeout | undefined;
  try {
    const reply = await requestBytes(
      url,
      {
        method: body === undefined ? "GET" : "POST",
        headers: { "accept-encoding": "gzip", ...request.headers },
        body,
        signal: signal ? AbortSignal.any([signal, stop.signal]) : stop.signal,
        timeout: timeoutMs,
        pool: poolFor(options),
        onStatus(status) {
          if (status === 102) notReady ??= setTimeout(() => stop.abort(), WAIT_AFTER_102_MS);
          if (status >= 200) clearTimeout(notReady);
        },
      },
      MAX_REPLY_BYTES,
    );
    if (reply.body.length <= MAX_REPLY_BYTES) return reply;
    throw new FeedError(
      "too_large",
      `${url.host} sent more than ${MAX_REPLY_BYTES / 2 ** 20} MB in one reply.`,
    );
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof FeedError) throw error;
    if (notReady) return { status: 102, header: () => undefined, body: Buffer.alloc(0) };
    const code = (error as NodeJS.ErrnoException).code ?? "unknown error";
    const cause =
      error instanceof NoReply ? `no answer in ${timeoutMs / 1000} s` : (NETWORK_CAUSES[code] ?? code);
    throw new FeedError("unreachable", `Could not reach ${url.host}: ${cause}.`);
  } finally {
    clearTimeout(notReady);
  }
}

/** The reply's JSON, or undefined if it is anything else. */
export function jsonOf(reply: FeedReply): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(reply.body));
  } catch {
    return undefined;
  }
}
