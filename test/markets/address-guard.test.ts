import { expect, test } from "vitest";
import { checkAddress, guardedLookup } from "../../src/markets/mds/address-guard.ts";
import { exchange } from "../../src/markets/mds/transport.ts";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";

// Only one test opens a socket, and only to its own sample operator.
const check =
  (url, allowHosts = []) =>
  () =>
    checkAddress(new URL(url), { allowHosts });

function lookUp(addresses, allowHosts = []) {
  const resolve = async () =>
    addresses.map((address) => ({ address, family: address.includes(":") ? 6 : 4 }));
  const lookup = guardedLookup(new URL("https://feed.example"), { allowHosts, resolve });
  return new Promise((done) =>
    lookup("feed.example", { all: true }, (error, found) => done(error?.message ?? found.length)),
  );
}

test.each([
  "127.0.0.1",
  "2130706433",
  "0x7f.1",
  "10.1.2.3",
  "172.31.0.1",
  "192.168.1.1",
  "169.254.1.1",
  "100.64.0.1",
  "0.0.0.0",
  "[::1]",
  "[::ffff:10.0.0.1]",
  "[fd00::1]",
  "[fe80::1]",
  "[64:ff9b::a00:1]",
  "[2002:a00:1::]",
])("the private address %s is refused", (host) =>
  expect(check(`https://${host}/mds`)).toThrow(/private address.*mds\.allowHosts/),
);

test("a feed needs https and no password in its URL, and an allowed host may use http", () => {
  expect(check("http://feed.example")).toThrow(/https/);
  expect(check("ftp://feed.example", ["feed.example"])).toThrow(/https/);
  expect(check("https://user:secret@feed.example")).toThrow(/out of the URL/);
  expect(check("http://10.0.0.5:8080", ["10.0.0.5:9090"])).toThrow(/private/);
  expect(check("http://10.0.0.5:8080", ["10.0.0.5"])).not.toThrow();
});

test("a name is refused if any of its addresses is private, unless it is allowed", async () => {
  expect(await lookUp(["11.0.0.1", "2600::1"])).toBe(2);
  expect(await lookUp(["11.0.0.1", "10.0.0.1"])).toMatch(/private address/);
  expect(await lookUp(["10.0.0.1"], ["Feed.Example"])).toBe(1);
});

test("a request to a name that resolves to a private address never connects", async () => {
  const operator = await startSampleOperator();
  const { port } = new URL(operator.origin);
  const resolve = async () => [{ address: "127.0.0.1", family: 4 }];
  const send = (scheme, allowHosts) =>
    exchange({ url: new URL(`${scheme}://feed.example:${port}/`), headers: {} }, { allowHosts, resolve });
  await expect(send("https", [])).rejects.toThrow(/private address/);
  expect(operator.requests).toEqual([]);
  expect((await send("http", ["feed.example"])).status).toBe(401);
  await operator.close();
});

test("the time limit also covers the wait for a connection", async () => {
  const resolve = () => new Promise(() => {});
  const request = { url: new URL("https://feed.example/"), headers: {} };
  await expect(exchange(request, { allowHosts: [], resolve, timeoutMs: 50 })).rejects.toThrow(/no answer in/);
});
