import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** Stands between one process and one server on loopback, and breaks the connection in the ways that networks do. */
export interface Proxy {
  /** The server's URL, through the proxy. */
  url: string;
  /** Resets every connection and refuses new ones, until the returned function is called. */
  refuse(): () => void;
  /** Holds back all traffic, as a partition does, and then lets it through. */
  stall(): () => void;
  /** The connections now open lose everything from here on, and neither end is told. New ones work. */
  silence(): void;
  /** As with a host name that is moved, only new connections reach the new server. */
  leadTo(port: number): void;
  /** Sees what the server sends, before the process does. */
  onReply: ((bytes: Buffer) => void) | undefined;
  close(): void;
}

/** The server's own keep-alive would end a silent connection at last. This stands in for it. */
const SERVER_NOTICES_AFTER = 60_000;

export async function startProxy(serverUrl: string, watch?: (sent: Buffer) => void): Promise<Proxy> {
  let port = Number(new URL(serverUrl).port);
  const links = new Set<{ sockets: Socket[]; silent: boolean }>();
  let refusals = 0;
  let stalls = 0;
  const open = (): Socket[] => [...links].flatMap((link) => (link.silent ? [] : link.sockets));

  const server = createServer({ noDelay: true }, (client) => {
    if (refusals > 0) return void client.resetAndDestroy();
    const upstream = connect({ host: "127.0.0.1", port, noDelay: true });
    const link = { sockets: [client, upstream], silent: false };
    links.add(link);
    if (watch) client.on("data", watch);
    upstream.on("data", (bytes) => proxy.onReply?.(bytes));
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      // A reader that is frozen must hold up the sender, as it would with no proxy.
      from.on("data", (bytes) => link.silent || to.destroyed || to.write(bytes) || from.pause());
      to.on("drain", () => stalls > 0 || from.resume());
      from.on("error", () => {});
      from.on("close", () => {
        if (!link.silent) to.resume().end();
        if (to.destroyed) links.delete(link);
      });
      if (stalls > 0) from.pause();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = new URL(serverUrl);
  url.port = String((server.address() as AddressInfo).port);

  const proxy: Proxy = {
    url: url.href,
    onReply: undefined,
    leadTo: (next) => void (port = next),
    refuse() {
      refusals++;
      for (const socket of open()) socket.destroy();
      return () => refusals--;
    },
    stall() {
      stalls++;
      for (const socket of open()) socket.pause();
      return () => {
        if (--stalls === 0) for (const socket of open()) socket.resume();
      };
    },
    silence() {
      for (const link of links) {
        link.silent = true;
        link.sockets[0]!.allowHalfOpen = true;
        setTimeout(() => link.sockets[1]!.destroy(), SERVER_NOTICES_AFTER).unref();
      }
    },
    close() {
      server.close();
      for (const link of links) for (const socket of link.sockets) socket.destroy();
    },
  };
  return proxy;
}
