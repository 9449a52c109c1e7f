import type { LookupAddress } from "node:dns";
import { createRequire } from "node:module";
import { isIP, type LookupFunction, type Socket } from "node:net";
import type { Agent, buildConnector, Dispatcher, Pool } from "undici";
import type { Environment } from "../environment.ts";
import { bareHost, portOf, type Proxy, proxyFor } from "./proxy.ts";
import { trustPrivateRoots } from "./trust.ts";
import { connectToProxy, openTunnel } from "./tunnel.ts";
import { markUnopened } from "./unopened.ts";

// How this process's requests leave it: directly or through a proxy, and trusting which CAs.

// Importing all of undici takes five times as long as these parts, which every command would pay. They are not a
// public entry point, so package.json pins its version.
export const undici = <Part>(path: string): Part =>
  createRequire(import.meta.url)(`undici/lib/${path}.js`) as Part;

let settings: Environment = {};

/** Every process calls this before its first connection. It also steers `fetch`, which the SDKs and code tasks use. */
export function useNetworkSettings(env: Environment): void {
  settings = env;
  trustPrivateRoots(env);
  if (!Object.keys(env).some((name) => /^https?_proxy$/i.test(name))) return;
  undici<{ setGlobalDispatcher(pool: Dispatcher): void }>("global").setGlobalDispatcher(createHttpPool());
}

export function proxyTo(url: URL): Proxy | undefined {
  return proxyFor(settings, url);
}

export interface PoolOptions {
  /** 0 gives each request a new connection. */
  pipelining?: number;
  connectTimeout?: number;
  /** Finds the addresses that may be connected to. */
  lookupFor?: (origin: URL) => LookupFunction;
  /** Whether a proxy may look this name up itself, in place of `lookupFor`. */
  trustsName?: (origin: URL) => boolean;
  onSocket?: (socket: Socket) => void;
}

/** The proxy is given the very addresses that the lookup gave, since it might find others for the name. */
async function tunnelTo(origin: URL, proxy: Proxy, lookup: LookupFunction | undefined): Promise<Socket> {
  const [host, port] = [bareHost(origin), portOf(origin)];
  if (!lookup || isIP(host)) return openTunnel(proxy, host, port);
  const found = await new Promise<LookupAddress[]>((resolve, reject) =>
    lookup(host, { all: true }, (error, all) => (error ? reject(error) : resolve(all as LookupAddress[]))),
  );
  let failure: unknown;
  for (const { address } of found.toSorted((a, b) => a.family - b.family)) {
    try {
      return await openTunnel(proxy, address, port);
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure ?? new Error(`${host} has no address`);
}

function poolTo(origin: URL, options: PoolOptions): Dispatcher {
  const { pipelining, connectTimeout, lookupFor, trustsName, onSocket } = options;
  const proxy = proxyTo(origin);
  const lookup = proxy && trustsName?.(origin) ? undefined : lookupFor?.(origin);
  const connector = undici<typeof buildConnector>("core/connect")({ lookup, timeout: connectTimeout });
  const open = (target: buildConnector.Options): Promise<Socket> =>
    new Promise((resolve, reject) =>
      connector(target, (error, socket) => (error ? reject(error) : resolve(socket))),
    );
  const secure = origin.protocol === "https:";
  // Most proxies tunnel to port 443 only, and take a plain request with its whole URL.
  const forwards = proxy && !secure && !lookup;

  async function connect(target: buildConnector.Options): Promise<Socket> {
    if (!proxy) return open(target);
    if (forwards) return connectToProxy(proxy);
    const httpSocket = await tunnelTo(origin, proxy, lookup);
    return secure ? open({ ...target, httpSocket }) : httpSocket;
  }

  const pool = new (undici<typeof Pool>("dispatcher/pool"))(origin, {
    pipelining,
    connect(target, done) {
      connect(target).then(
        (socket) => {
          onSocket?.(socket);
          done(null, socket);
        },
        (error: Error) => done(markUnopened(error), null),
      );
    },
  });
  if (!forwards) return pool;
  const dispatch = pool.dispatch.bind(pool);
  pool.dispatch = ({ path, headers, ...rest }, handler) =>
    dispatch(
      { ...rest, path: origin.origin + path, headers: { ...(headers as object), ...proxy.headers } },
      handler,
    );
  return pool;
}

/** Connections of its own, to any origin. */
export function createHttpPool(options: PoolOptions = {}): Dispatcher {
  return new (undici<typeof Agent>("dispatcher/agent"))({
    factory: (origin) => poolTo(new URL(origin), options),
  });
}
