import { BlockList, isIP } from "node:net";
import type { Environment } from "../environment.ts";

/** The proxy was not reached or said no, so nothing was sent to the server behind it. */
export class ProxyError extends Error {
  readonly code = "ERR_PROXY";
}

export interface Proxy {
  /** Without the login, so that it can be shown. */
  url: URL;
  headers: Record<string, string>;
}

export const bareHost = (url: URL): string => url.hostname.replace(/^\[|\]$/g, "");
export const portOf = (url: URL): number => Number(url.port || (url.protocol === "https:" ? 443 : 80));

/** A proxy would take these for its own machine. */
const LOOPBACK = ["localhost", "127.0.0.0/8", "::1", "0.0.0.0"];

/** As in curl, the lower-case name wins. */
function setting(env: Environment, name: string): string | undefined {
  return env[name.toLowerCase()]?.trim() || env[name]?.trim() || undefined;
}

function inRange(address: string, range: string): boolean {
  const [network = "", bits] = range.split("/");
  const version = isIP(address);
  const width = version === 4 ? 32 : 128;
  const prefix = Number(bits || width);
  if (isIP(network) !== version || !Number.isInteger(prefix) || prefix < 0 || prefix > width) return false;
  const [list, family] = [new BlockList(), version === 4 ? "ipv4" : "ipv6"] as const;
  list.addSubnet(network, prefix, family);
  return list.check(address, family);
}

function covers(entry: string, url: URL): boolean {
  const [, name = entry, port] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(url)) return false;
  if (name === "*") return true;
  const host = bareHost(url).replace(/\.$/, "");
  return isIP(host) ? inRange(host, name) : `.${host}`.endsWith(`.${name.replace(/^\*?\.|\.$/g, "")}`);
}

/** The proxy in HTTPS_PROXY or HTTP_PROXY. An error never quotes the value, which may hold a password. */
export function namedProxy(env: Environment, name: "HTTPS_PROXY" | "HTTP_PROXY"): Proxy | undefined {
  const text = setting(env, name);
  if (!text) return undefined;
  const address = text.includes("://") ? text : `http://${text}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  // An unencoded / or # in a password would make the user's name pass for the host.
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname + url.search + url.hash !== "/") {
    throw new ProxyError(
      `${name} must look like http://user:password@proxy.example.com:3128, with any /, # or ? in the password percent-encoded`,
    );
  }
  const login = (url.username || url.password) && unescape(`${url.username}:${url.password}`);
  return {
    url: new URL(url.origin),
    headers: login ? { "proxy-authorization": `Basic ${btoa(login)}` } : {},
  };
}

/** The proxy through which to reach an http or https address, if any. */
export function proxyFor(env: Environment, url: URL): Proxy | undefined {
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  if (!setting(env, name)) return undefined;
  const listed =
    setting(env, "NO_PROXY")
      ?.toLowerCase()
      .split(/[\s,]+/) ?? [];
  return [...LOOPBACK, ...listed].some((entry) => entry && covers(entry, url))
    ? undefined
    : namedProxy(env, name);
}
