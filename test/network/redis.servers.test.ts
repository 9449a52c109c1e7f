import { readFileSync } from "node:fs";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../scripts/servers.ts";
import { checkRedis } from "../../src/interfaces/doctor/redis.ts";
import { useNetworkSettings } from "../../src/platform/network/outbound.ts";
import { redisBackend } from "../../src/platform/queue/backend.ts";
import { Queue } from "../../src/platform/queue/queue.ts";
import { credentialsInUrl } from "../../src/platform/secrets/parts.ts";
import { privateCa } from "../support/private-ca.ts";
import { startEndpoint, startOnRedis, startRedis, startReplica } from "../support/redis.ts";

const doctor = async (REDIS_URL: string) => Object.values(await checkRedis({ REDIS_URL })).join(" ");
const documentedRights = () =>
  /ACL SETUSER signalbox on >\S+ (.*)/.exec(readFileSync("docs/network.md", "utf8"))![1];

async function redisWithUser(rights: string) {
  const redis = await startRedis([`user signalbox on >hunter2 ${rights}`]);
  return { ...redis, url: `redis://signalbox:hunter2@127.0.0.1:${redis.port}` };
}

async function queueOn(url: string) {
  const log = pino({ level: "silent" });
  const queue = new Queue(await redisBackend(url, "signalbox-test", log), 30_000, log);
  onTestFinished(() => queue.close());
  return queue;
}

const offerOf = (runId: number) => ({ runId, name: "task", turn: 1, queue: "default", priority: 0 });

test("a consumer says that it is idle after every burst, whichever of its fetches came back last", async () => {
  const queue = await queueOn((await startRedis()).url);
  let [handled, told] = [0, 0];
  const consumer = queue.consume("default", 64, async () => {
    await new Promise(setImmediate);
    handled++;
    return undefined;
  });
  consumer.whenIdle(() => consumer.isIdle() && told++);
  await expect.poll(() => consumer.isIdle()).toBe(true);
  for (let sent = 0, size = 1; size <= 100; size += 3) {
    const before = told;
    queue.offer(Array.from({ length: size }, () => offerOf(++sent)));
    await expect
      .poll(() => [handled, consumer.isIdle(), told > before], { interval: 2, timeout: 10_000 })
      .toEqual([sent, true, true]);
  }
});

test("work resumes after a failover that leaves the old primary up as a replica", async () => {
  const old = await startRedis();
  const next = await startReplica(old);
  const endpoint = await startEndpoint(old.port);
  const { box, works, succeeds } = await startOnRedis(endpoint.url);
  await works();

  await next.admin.replicaof("NO", "ONE");
  await old.admin.replicaof("127.0.0.1", next.port);
  const run = await box.trigger("hello");
  await expect.poll(() => box.services.queue.probe().catch(String)).toMatch(/read-only replica/);
  expect(await doctor(endpoint.url)).toMatch(/failed.*read-only replica/);
  endpoint.port = next.port;
  await succeeds(run.id);
  await works();
});

test("Sentinel is followed to the new primary, although the first sentinel listed is down", async () => {
  const old = await startRedis();
  const next = await startReplica(old);
  const watching = [`sentinel monitor main 127.0.0.1 ${old.port} 1`, "requirepass hunter2"];
  const sentinel = await startRedis(watching, { sentinel: true });
  const down = await freePort();
  const url = (name: string, password = "hunter2") =>
    `redis+sentinel://admin:admin@127.0.0.1:${down},127.0.0.1:${sentinel.port}/${name}/2?sentinelPassword=${password}`;
  const { works } = await startOnRedis(url("main"));
  await works();
  expect(await doctor(url("main"))).toMatch(/ok Redis \d/);
  expect(await doctor(url("mian"))).toMatch(/failed.*No such master/);
  expect(await doctor(url("main", "wrong"))).toMatch(/failed.*sentinelPassword/);
  expect(credentialsInUrl(url("main"))).toContain("hunter2");

  await expect.poll(() => sentinel.admin.call("sentinel", "failover", "main").catch(String)).toBe("OK");
  // The old primary still takes writes, so only the sentinel's word can move the app.
  await expect.poll(() => next.admin.client("LIST")).toMatch(/db=2 .*cmd=bzpopmin/);
  await old.kill();
  await works();
});

test("a user with only the documented rights, which lack INFO, can work", async () => {
  const redis = await redisWithUser(documentedRights());
  const { works } = await startOnRedis(`${redis.url}/1`);
  await works();
  expect(await doctor(redis.url)).toMatch(/^Redis ok/);
});

test.each([
  ["~* +@all -zadd -bzpopmin", /BZPOPMIN, ZADD/],
  ["~* +@all -@scripting", /eval/i],
  ["~other:* +@all", /signalbox-\*/],
])("start and doctor name what a user with %s lacks", async (rights, lack) => {
  const { url } = await redisWithUser(rights);
  await expect(startOnRedis(url)).rejects.toThrow(lack);
  expect(await doctor(url)).toMatch(lack);
});

test("start names a wrong password without showing it", async () => {
  const { url } = await redisWithUser("~* +@all");
  const refusal = await startOnRedis(url.replace("hunter2", "hunter3")).catch(String);
  expect(refusal).toMatch(/password in REDIS_URL/);
  expect(refusal).not.toContain("hunter3");
});

test("a worker that Redis turns away waits between tries, and carries on once it is let in", async () => {
  const redis = await redisWithUser("~* +@all");
  const queue = await queueOn(redis.url);
  queue.offer([offerOf(1)]);
  await expect.poll(() => queue.size("default")).toBe(1);
  await redis.admin.acl("SETUSER", "signalbox", "-rpoplpush");
  const [began, delivered] = [performance.now(), []];
  queue.consume("default", 1, async ({ runId }) => void delivered.push(runId));
  const refusals = async () =>
    Number(/rpoplpush:.*rejected_calls=(\d+)/.exec(await redis.admin.info("commandstats"))?.[1]);
  await expect.poll(refusals).toBeGreaterThan(2);
  // A slow machine only makes the tries rarer.
  expect(await refusals()).toBeLessThan(2 + (performance.now() - began) / 400);
  await expect(queue.probe()).rejects.toThrow(/RPOPLPUSH/);
  await redis.admin.acl("SETUSER", "signalbox", "+rpoplpush");
  await expect.poll(() => delivered).toEqual([1]);
});

test("a full Redis is named, and work resumes once it has room", async () => {
  const redis = await startRedis();
  const { box, succeeds } = await startOnRedis(redis.url);
  await redis.admin.config("SET", "maxmemory", "1");
  const run = await box.trigger("hello");
  await expect(box.services.queue.probe()).rejects.toThrow(/Redis is full/);
  expect(await doctor(redis.url)).toMatch(/failed.*Redis is full.*maxmemory/);
  await redis.admin.config("SET", "maxmemory", "0");
  await succeeds(run.id);
});

test("a backlog that is too large for Redis is still worked off", async () => {
  const redis = await startRedis();
  const queue = await queueOn(redis.url);
  const waiting = new Set(Array.from({ length: 3000 }, (_, id) => id));
  const sweep = () => queue.offer([...waiting].map(offerOf));
  const used = async () => Number(/used_memory:(\d+)/.exec(await redis.admin.info("memory"))![1]);
  sweep();
  await expect.poll(() => queue.size("default")).toBe(3000);
  await redis.admin.config("SET", "maxmemory", String((await used()) - 300_000));

  queue.consume("default", 64, async ({ runId }) => void waiting.delete(runId));
  await expect.poll(() => (sweep(), waiting.size), { interval: 500 }).toBe(0);
});

test("TLS works with a private CA, also through Sentinel, and without the CA the cause is named", async () => {
  const ca = privateCa();
  onTestFinished(ca.remove);
  const tlsOn = (port: number) => [
    `tls-port ${port}`,
    `tls-cert-file ${ca.certFile}`,
    `tls-key-file ${ca.keyFile}`,
    `tls-ca-cert-file ${ca.file}`,
    "tls-auth-clients no",
    "tls-replication yes",
  ];
  const port = await freePort();
  await startRedis(tlsOn(port));
  const sentinelPort = await freePort();
  await startRedis([...tlsOn(sentinelPort), `sentinel monitor main 127.0.0.1 ${port} 1`], { sentinel: true });
  const urls = [`rediss://localhost:${port}`, `rediss+sentinel://127.0.0.1:${sentinelPort}/main`];
  await expect(startOnRedis(urls[0])).rejects.toThrow(/SIGNALBOX_CA_FILE/);
  for (const url of urls) expect(await doctor(url)).toMatch(/failed.*SIGNALBOX_CA_FILE/);
  onTestFinished(() => useNetworkSettings({}));
  for (const url of urls) {
    const { box, works } = await startOnRedis(url, { SIGNALBOX_CA_FILE: ca.file });
    await works();
    await box.app.stop();
  }
});
