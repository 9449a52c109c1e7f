import http from "node:http";
import https from "node:https";
import { isIPv6 } from "node:net";
import type { Duplex } from "node:stream";
import { connect as connectTls, type ConnectionOptions } from "node:tls";
import { proxyTo } from "./outbound.ts";
import { connectToProxy, openTunnel } from "./tunnel.ts";
import { markUnopened } from "./unopened.ts";

type Target = http.ClientRequestArgs;
type Connected = (error: Error | null, socket?: Duplex) => void;

/** The two methods through which Node's agents take requests and open connections. */
interface Hooks {
  addRequest(request: http.ClientRequest, target: Target): void;
  createConnection(target: Target, done: Connected): Duplex | undefined;
}

function watchOpening(socket: Duplex | undefined, protocol: "http:" | "https:"): Duplex | undefined {
  if (protocol === "http:") return socket;
  return socket?.once("error", markUnopened).once("secureConnect", () => socket.off("error", markUnopened));
}

function throughProxy<Agent extends http.Agent>(agent: Agent, protocol: "http:" | "https:"): Agent {
  const hooks = agent as unknown as Hooks;
  const [add, direct] = [hooks.addRequest.bind(agent), hooks.createConnection.bind(agent)];
  const originOf = ({ host, port }: Target): URL =>
    new URL(`${protocol}//${isIPv6(host!) ? `[${host}]` : host}:${port}`);

  hooks.addRequest = (request, target) => {
    const proxy = proxyTo(originOf(target));
    if (proxy && protocol === "http:") {
      request.path = originOf(target).origin + request.path;
      for (const [name, value] of Object.entries(proxy.headers)) request.setHeader(name, value);
    }
    add(request, target);
  };
  hooks.createConnection = (target, done) => {
    const proxy = proxyTo(originOf(target));
    if (!proxy) return watchOpening(direct(target, done), protocol);
    const opening =
      protocol === "http:"
        ? connectToProxy(proxy)
        : openTunnel(proxy, target.host!, Number(target.port)).then((socket) =>
            connectTls({ ...(target as ConnectionOptions), socket }),
          );
    opening.then((socket) => done(null, watchOpening(socket, protocol)), done);
    return undefined;
  };
  return agent;
}

/** For libraries that use `node:http` rather than `fetch`. */
export function nodeAgents(options: http.AgentOptions): { httpAgent: http.Agent; httpsAgent: https.Agent } {
  return {
    httpAgent: throughProxy(new http.Agent(options), "http:"),
    httpsAgent: throughProxy(new https.Agent(options), "https:"),
  };
}
