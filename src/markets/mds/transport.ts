import type { Dispatcher } from "undici";
import { MINUTE } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { type BytesReply, NoReply, requestBytes } from "../../platform/http-client.ts";
import { createHttpPool, proxyTo } from "../../platform/network/outbound.ts";
import { ProxyError } from "../../platform/network/proxy.ts";
import { type AddressPolicy, checkAddress, guardedLookup, isAllowed } from "./address-guard.ts";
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
      createHttpPool({
        connectTimeout: MINUTE,
        lookupFor: (origin) => guardedLookup(origin, { allowHosts, resolve }),
        trustsName: (origin) => isAllowed(origin, { allowHosts }),
      }),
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

function causeOf(error: unknown, url: URL, policy: AddressPolicy): string {
  const { code = "unknown error", syscall } = error as NodeJS.ErrnoException;
  const byProxy = error instanceof ProxyError;
  // Other messages may quote what the server sent.
  const cause = byProxy || /CERT|^UNABLE_TO_/.test(code) ? messageOf(error) : (NETWORK_CAUSES[code] ?? code);
  const byName = byProxy ? / refused .*\(403/.test(cause) : syscall === "getaddrinfo" && proxyTo(url);
  return byName && !isAllowed(url, policy)
    ? `${cause}. To let the proxy look up its name, an admin can add it to mds.allowHosts in signalbox.yml`
    : cause;
}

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
    const cause =
      error instanceof NoReply ? `no answer in ${timeoutMs / 1000} s` : causeOf(error, url, options);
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
