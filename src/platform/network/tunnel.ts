import { once } from "node:events";
import { type IncomingMessage, request, STATUS_CODES } from "node:http";
import { connect, isIP, isIPv6, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { SECOND } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { bareHost, portOf, type Proxy, ProxyError } from "./proxy.ts";

const ANSWER_WITHIN = 30 * SECOND;

export function proxyRefusal({ url }: Proxy, target: string, status: number): ProxyError {
  const advice = status === 407 ? ": check the user and password in the proxy's URL" : "";
  const verb = status >= 500 ? "could not reach" : "refused to connect to";
  return new ProxyError(
    `the proxy ${url.host} ${verb} ${target} (${status} ${STATUS_CODES[status]})${advice}`,
  );
}

function unreachable({ url }: Proxy, error: unknown): ProxyError {
  const cause = (error as Error).name === "AbortError" ? "no answer in time" : messageOf(error);
  return new ProxyError(`the proxy ${url.host} cannot be reached: ${cause}`);
}

export async function connectToProxy(proxy: Proxy): Promise<Socket> {
  const [host, port] = [bareHost(proxy.url), portOf(proxy.url)];
  const secure = proxy.url.protocol === "https:";
  const socket = secure
    ? connectTls({ host, port, servername: isIP(host) ? undefined : host })
    : connect(port, host);
  try {
    await once(socket, secure ? "secureConnect" : "connect", { signal: AbortSignal.timeout(ANSWER_WITHIN) });
    // Probes stop a NAT gateway from dropping the idle connection of a long call.
    return socket.setNoDelay().setKeepAlive(true, 30 * SECOND);
  } catch (error) {
    socket.destroy();
    throw unreachable(proxy, error);
  }
}

/** A connection to that host, made by the proxy. */
export async function openTunnel(proxy: Proxy, host: string, port: number): Promise<Socket> {
  const target = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const socket = await connectToProxy(proxy);
  const asking = request({
    method: "CONNECT",
    path: target,
    headers: { host: target, ...proxy.headers },
    createConnection: () => socket,
  }).on("error", () => {});
  try {
    const answer = await once(asking.end(), "connect", { signal: AbortSignal.timeout(ANSWER_WITHIN) });
    const { statusCode = 0 } = answer[0] as IncomingMessage;
    if (statusCode >= 300) throw proxyRefusal(proxy, target, statusCode);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error instanceof ProxyError ? error : unreachable(proxy, error);
  }
}
