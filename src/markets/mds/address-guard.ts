import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { BlockList, isIP, type LookupFunction } from "node:net";
import { bareHost } from "../../platform/network/proxy.ts";
import { FeedError } from "./feed-error.ts";

export interface AddressPolicy {
  /** Hosts, with or without a port, that may be private and may use plain http. */
  allowHosts: readonly string[];
  resolve?: (host: string) => Promise<LookupAddress[]>;
}

function subnets(family: "ipv4" | "ipv6", ranges: string[]): BlockList {
  const list = new BlockList();
  for (const range of ranges) {
    const [network = "", bits] = range.split("/");
    list.addSubnet(network, Number(bits), family);
  }
  return list;
}

const RESERVED_V4 = subnets("ipv4", [
  "0.0.0.0/8",
  "10.0.0.0/8",
  "100.64.0.0/10",
  "127.0.0.0/8",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.0.0.0/24",
  "192.0.2.0/24",
  "192.168.0.0/16",
  "198.18.0.0/15",
  "198.51.100.0/24",
  "203.0.113.0/24",
  "224.0.0.0/3",
]);
const GLOBAL_V6 = subnets("ipv6", ["2000::/3"]);
// Teredo and 6to4 wrap an IPv4 address, which may be a private one.
const RESERVED_V6 = subnets("ipv6", ["2001::/23", "2001:db8::/32", "2002::/16"]);

function isPublic(address: string): boolean {
  if (isIP(address) === 4) return !RESERVED_V4.check(address, "ipv4");
  return GLOBAL_V6.check(address, "ipv6") && !RESERVED_V6.check(address, "ipv6");
}

function privateAddress(url: URL): FeedError {
  return new FeedError(
    "address",
    `${url.hostname} is a private address. If that is intended, an admin can add it to mds.allowHosts in signalbox.yml.`,
  );
}

export function isAllowed(url: URL, policy: AddressPolicy): boolean {
  return policy.allowHosts.some((host) =>
    [url.host, url.hostname, bareHost(url)].includes(host.toLowerCase()),
  );
}

/** Refuses what can be seen in the URL itself. A name is judged when it is resolved, by `guardedLookup`. */
export function checkAddress(url: URL, policy: AddressPolicy): void {
  if (url.username || url.password)
    throw new FeedError(
      "address",
      "Take the user name and password out of the URL and give them as credentials.",
    );
  const allowed = isAllowed(url, policy);
  if (!allowed && isIP(bareHost(url)) && !isPublic(bareHost(url))) throw privateAddress(url);
  if (url.protocol !== "https:" && !(allowed && url.protocol === "http:"))
    throw new FeedError("address", "The URL must start with https://, so that credentials travel encrypted.");
}

/** The socket connects to the very addresses that were judged, so a name cannot change its answer in between. */
export function guardedLookup(url: URL, policy: AddressPolicy): LookupFunction {
  const resolve = policy.resolve ?? ((host: string): Promise<LookupAddress[]> => lookup(host, { all: true }));
  return (host, options, callback) => {
    resolve(host).then(
      (addresses) => {
        if (!isAllowed(url, policy) && !addresses.every(({ address }) => isPublic(address)))
          callback(privateAddress(url), []);
        else if (options.all) callback(null, addresses);
        else callback(null, addresses[0]?.address ?? "", addresses[0]?.family);
      },
      (error: Error) => callback(error, []),
    );
  };
}
