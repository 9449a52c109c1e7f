import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { execa } from "execa";
import { SMTPServer } from "smtp-server";
import { expect, onTestFinished, test } from "vitest";
import { checkProxies } from "../../src/interfaces/doctor/outbound.ts";
import { exchange } from "../../src/markets/mds/transport.ts";
import { proxyTo, useNetworkSettings } from "../../src/platform/network/outbound.ts";
import { proxyFor } from "../../src/platform/network/proxy.ts";
import { privateRoots } from "../../src/platform/network/trust.ts";
import { sendEmail } from "../../src/platform/smtp.ts";
import { privateCa } from "../support/private-ca.ts";

const via = (env, url = "https://api.example.com") => proxyFor(env, new URL(url))?.url.host;

test("each scheme has its own variable, in either case", () => {
  expect(via({ HTTPS_PROXY: " proxy:3128 " })).toBe("proxy:3128");
  expect(via({ HTTPS_PROXY: "http://upper:1", https_proxy: "http://lower:1/" })).toBe("lower:1");
  expect(via({ HTTPS_PROXY: "http://upper:1", https_proxy: "" })).toBe("upper:1");
  expect(via({ HTTP_PROXY: "http://plain:1" })).toBeUndefined();
  expect(via({ HTTP_PROXY: "http://plain:1" }, "http://example.com")).toBe("plain:1");
});

test.each([
  ["", "https://localhost:3000", true],
  ["", "https://127.0.0.2", true],
  ["", "https://[::1]", true],
  ["*", "https://10.0.0.1", true],
  ["a.org, Example.com", "https://api.example.com", true],
  [".example.com", "https://example.com", true],
  ["*.example.com", "https://api.example.com.", true],
  ["example.com", "https://notexample.com", false],
  ["example.com:443", "https://example.com", true],
  ["example.com:8443", "https://example.com", false],
  ["10.0.0.0/8", "https://10.2.3.4", true],
  ["10.0.0.0/99,0.1,,", "https://10.0.0.1", false],
  ["fd00::/8", "https://[fd00::1]", true],
  ["[fd00::1]:443", "https://[fd00::1]", true],
])("with no_proxy=%s, whether %s is reached directly is %s", (no_proxy, url, direct) =>
  expect(via({ HTTPS_PROXY: "proxy:1", no_proxy }, url) === undefined).toBe(direct),
);

test.each(["socks5://etl:hunter2@proxy:1", "http://etl:12/hunter2@proxy:1", "http://etl:hunter2#@proxy:1"])(
  "the proxy %s is refused without showing its password",
  (HTTPS_PROXY) => {
    expect(() => via({ HTTPS_PROXY })).toThrow(/HTTPS_PROXY must look like/);
    expect(checkProxies({ HTTPS_PROXY })).toMatchObject([
      { state: "failed", message: expect.not.stringContaining("hunter2") },
    ]);
  },
);

test("a CA file may be a bundle saved on Windows, or DER, and anything else is named", () => {
  const ca = privateCa();
  onTestFinished(ca.remove);
  const pem = readFileSync(ca.file, "utf8");
  function read(content) {
    writeFileSync(ca.file, content);
    return privateRoots({ SIGNALBOX_CA_FILE: ca.file });
  }
  expect(read(`\uFEFF${pem}# Second\n${pem}`.replaceAll("\n", "\r\n"))).toEqual([pem, pem]);
  expect(read(new X509Certificate(pem).raw)).toEqual([pem]);
  expect(() => read(ca.server.key)).toThrow(/not a file of PEM certificates/);
  expect(() => privateRoots({ SIGNALBOX_CA_FILE: `${ca.file}.gone` })).toThrow(/cannot be read/);
});

test("the CA file adds to the usual roots and NODE_EXTRA_CA_CERTS, and other CAs stay untrusted", async () => {
  const cas = [privateCa(), privateCa(), privateCa(), privateCa()];
  const servers = cas.map((ca) =>
    createTlsServer(ca.server, (_, reply) => reply.end("trusted")).listen(0, "127.0.0.1"),
  );
  onTestFinished(() => cas.forEach((ca, index) => (ca.remove(), servers[index].close())));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const code = `(await import("./src/platform/network/trust.ts")).trustPrivateRoots(process.env);
    for (const port of [${servers.map((server) => server.address().port).join()}])
      console.log(await fetch("https://127.0.0.1:" + port).then((reply) => reply.text(), () => "refused"));
    process.exit();`;
  // With --use-openssl-ca, the usual roots are those of SSL_CERT_FILE.
  const env = {
    SSL_CERT_FILE: cas[0].file,
    NODE_EXTRA_CA_CERTS: cas[1].file,
    SIGNALBOX_CA_FILE: cas[2].file,
  };
  const flags = ["--use-openssl-ca", "--import=tsx", "--input-type=module", "-e", code];
  const { stdout } = await execa(process.execPath, flags, { env, lines: true });
  expect(stdout).toEqual(["trusted", "trusted", "trusted", "refused"]);
});

test("a mail server with a private CA is trusted only once that is in SIGNALBOX_CA_FILE", async () => {
  const ca = privateCa();
  const smtp = new SMTPServer({
    ...ca.server,
    secure: true,
    authOptional: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    onData: (stream, _session, done) => stream.resume().on("end", done),
  }).on("error", () => {});
  await once(smtp.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    smtp.close();
    ca.remove();
    useNetworkSettings({});
  });
  const email = { from: "a@example.com", to: ["b@example.com"], subject: "Hello" };
  const send = () => sendEmail(`smtps://127.0.0.1:${smtp.server.address().port}`, email);
  await expect(send()).rejects.toThrow(/CA is unknown.*SIGNALBOX_CA_FILE/);
  useNetworkSettings({ SIGNALBOX_CA_FILE: ca.file });
  expect(await send()).toMatchObject({ accepted: email.to });
});

test("a proxy is asked for the feed's address that the guard judged, never for its name", async () => {
  // It connects to nothing.
  const asked = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    asked.push(url);
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    proxy.close();
    useNetworkSettings({});
  });
  useNetworkSettings({ HTTPS_PROXY: `127.0.0.1:${proxy.address().port}` });
  const url = new URL("https://feed.example/");
  expect(proxyTo(url)).toBeDefined();
  const answers = ["11.0.0.1", "10.0.0.1"];
  const policy = { allowHosts: [], resolve: async () => [{ address: answers.shift(), family: 4 }] };
  await expect(exchange({ url, headers: {} }, policy)).rejects.toThrow(/proxy .* refused.*mds\.allowHosts/);
  await expect(exchange({ url, headers: {} }, policy)).rejects.toThrow(/private address/);
  expect(asked).toEqual(["11.0.0.1:443"]);
});
