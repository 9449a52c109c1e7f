import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:https";
import { type AddressInfo, connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { freePort } from "../../scripts/servers.ts";

/** A real Squid that wants a password. It knows these names as loopback, and refuses every other destination. */
export async function startSquid(names: string[], user: string, password: string) {
  const [dir, port] = [mkdtempSync(join(tmpdir(), "signalbox-squid-")), await freePort()];
  // Started by root, it runs as a user of its own.
  chmodSync(dir, 0o777);
  writeFileSync(join(dir, "hosts"), names.map((name) => `127.0.0.1 ${name}\n`).join(""));
  writeFileSync(
    join(dir, "login"),
    `#!/bin/sh\nwhile read -r name word; do [ "$name $word" = "${user} ${password}" ] && echo OK || echo ERR; done\n`,
    { mode: 0o755 },
  );
  const config = `http_port 127.0.0.1:${port}
    visible_hostname localhost
    hosts_file ${dir}/hosts
    dns_nameservers 127.0.0.1
    auth_param basic program ${dir}/login
    acl known dstdomain -n ${names.join(" ")}
    acl signed_in proxy_auth REQUIRED
    http_access deny !known
    http_access allow signed_in
    logformat brief %>Hs %rm %ru
    access_log stdio:${dir}/access.log brief
    cache_log ${dir}/cache.log
    pid_filename none
    pinger_enable off
    cache deny all`;
  writeFileSync(join(dir, "squid.conf"), config.replace(/^ +/gm, ""));
  const child = spawn("/usr/sbin/squid", ["-N", "-n", `test${port}`, "-f", join(dir, "squid.conf")], {
    cwd: dir,
    stdio: "ignore",
  });
  await once(child, "spawn");
  await vi.waitFor(async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect");
    socket.destroy();
  }, 30_000);
  return {
    host: `127.0.0.1:${port}`,
    /** A tunnel is logged once it has closed. */
    log: () => readFileSync(join(dir, "access.log"), "utf8"),
    async stop() {
      if (child.kill("SIGKILL")) await once(child, "exit");
      rmSync(dir, { recursive: true });
    },
  };
}

/** Serves plain stand-ins over TLS, each under a name of its own. */
export async function startTlsFront(certificate: object) {
  const ports = new Map<string, string>();
  const sockets = new Set<Socket>();
  const portFor = ({ headers }) => ports.get(headers.host.split(":")[0]);
  const server = createServer(certificate, (incoming, outgoing) => {
    const { method, url: path } = incoming;
    const headers = { ...incoming.headers, host: "127.0.0.1" };
    const onward = request(
      { host: "127.0.0.1", port: portFor(incoming), method, path, headers, agent: false },
      (reply) => reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  server.on("secureConnection", (socket) => sockets.add(socket));
  server.on("upgrade", (incoming, socket) => {
    const onward = connect(Number(portFor(incoming)), "127.0.0.1").on("error", () => socket.destroy());
    const headers = Object.entries({ ...incoming.headers, host: "127.0.0.1" }).map((pair) => pair.join(": "));
    onward.write([`GET ${incoming.url} HTTP/1.1`, ...headers, "", ""].join("\r\n"));
    socket
      .on("error", () => {})
      .on("close", () => onward.destroy())
      .pipe(onward)
      .pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const hangUp = () => sockets.forEach((socket) => socket.destroy());
  return {
    port,
    hangUp,
    /** Answers with the stand-in's new origin. */
    serve(name: string, standIn: string) {
      ports.set(name, new URL(standIn).port);
      return `https://${name}:${port}`;
    },
    async close() {
      hangUp();
      await once(server.close(), "close");
    },
  };
}
