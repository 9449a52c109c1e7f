import { execFile } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { MINUTE } from "../../src/model/clock.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { listIncidents } from "../../src/operations/alerts/incidents.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { apiOf } from "../support/api.ts";
import { runCli } from "../support/cli.ts";
import { writeFiles } from "../support/signalbox.ts";
import { openHub, startHub } from "./hub.ts";

const hub = await openHub([], { now: "2027-03-25T12:00Z" });
afterAll(() => hub.close());
const { box } = hub;
const api = (...call: Parameters<ReturnType<typeof apiOf>>) => apiOf(box)(...call);

/** Each test has the project to itself, so that no other pipeline misses its slots meanwhile. */
async function define(yaml: string) {
  const { problems } = await box.edit({ "pipelines/job.yml": yaml });
  await box.settle();
  return problems.map(({ message }) => message);
}
const watched = (name: string, keys: string, grace = "30m") =>
  `name: ${name}\n${keys}\ntasks: { job: { heartbeat: { grace: ${grace} }, retries: 2 } }\n`;
async function beat(name: string, body?: object) {
  const reply = await api("POST", `/v1/heartbeats/${name}`, body);
  await box.settle();
  return reply;
}
const alerts = (name: string) => hub.alerts().filter((text) => text.includes(name) && !text.startsWith("🚀"));
const open = async (topic: string) =>
  (await listIncidents(box.services, SYSTEM, { topic, state: "open" })).length;
const states = async (name: string) =>
  (await box.runs(name)).map(({ state, slot }) => (slot ? state : `ad hoc ${state}`));
const minutes = (count: number) => box.liveUntil(new Date(+box.clock.now() + count * MINUTE));
async function logOf(runId: string | number) {
  return JSON.stringify((await api("GET", `/v1/runs/${runId}/logs`)).body);
}

test("a job that misses, recovers and misses again alerts twice, across a restart and a clock change", async () => {
  await define(watched("backup", 'schedule: "30 2 * * *"\ntimezone: Europe/Berlin'));
  await hub.at("2027-03-26T01:59Z");
  expect(alerts("backup")).toEqual([]);
  await hub.at("2027-03-26T02:00Z");
  expect(alerts("backup")).toEqual([expect.stringContaining("No beat came by 03:00 Europe/Berlin")]);

  // A failure of another kind is the same outage.
  await hub.at("2027-03-27T01:31Z");
  await beat("backup", { status: "failed", log: "dumping\nERROR: disk full\n" });
  expect(alerts("backup")).toEqual([expect.stringContaining("ERROR: disk full")]);

  // The clocks skip 02:30, so cron runs the job at 03:00, half an hour before the slot.
  await hub.at("2027-03-28T01:02Z");
  await beat("backup");
  await hub.at("2027-03-28T03:00Z");
  expect(alerts("backup")).toEqual([expect.stringContaining("Resolved")]);

  await box.restart(() => box.clock.set(new Date("2027-03-29T01:01Z")));
  await box.settle();
  expect(alerts("backup")).toEqual([expect.stringContaining("Resolved"), expect.stringContaining("No beat")]);
  expect(await states("backup")).toEqual(["failed", "failed", "succeeded", "failed", "scheduled"]);
});

test("a late beat makes its slot good, and what depends on it runs", async () => {
  const report = 'name: report\nschedule: "15 2 * * *"\nafter: [dump]\ntasks: { send: { script: "true" } }';
  await define(`${watched("dump", 'schedule: "0 2 * * *"')}---\n${report}`);
  await hub.at("2027-03-29T02:00Z");
  await beat("dump", { status: "started" });
  await hub.at("2027-03-29T02:31Z");
  expect(alerts("dump")).toEqual([expect.stringContaining("started at 02:00 UTC and had not finished")]);
  expect((await states("report"))[0]).toBe("blocked");

  const { body } = await beat("dump", { log: `all 14 tables, with ${box.token}` });
  expect(await states("dump")).toEqual(["succeeded", "scheduled"]);
  expect((await states("report"))[0]).toBe("succeeded");
  expect(await open("dump")).toBe(0);
  expect(await logOf(body.runId)).toContain("all 14 tables");
  expect(JSON.stringify(await box.services.db.query("select log from beats"))).not.toContain(box.token);

  await rerun(box.services, SYSTEM, { runIds: [Number(body.runId)] });
  await box.settle();
  await beat("dump");
  expect(await states("dump")).toEqual(["succeeded", "ad hoc succeeded", "scheduled"]);
});

test("an outage alerts once when the grace is longer than the interval", async () => {
  await define(watched("poll", 'schedule: "*/5 * * * *"', "12m"));
  await minutes(24);
  expect(await open("poll")).toBe(1);
  for (let round = 0; round < 3; round++) {
    await beat("poll");
    await minutes(5);
  }
  expect(alerts("poll")).toEqual([expect.stringContaining("Resolved")]);
});

test("executions that overlap keep their own slots, and a repeat changes nothing", async () => {
  await box.moveTo("2027-03-29T03:30Z");
  await define(watched("slow", 'schedule: "@hourly"', "2h"));
  await hub.at("2027-03-29T03:59:40Z");
  await beat("slow", { status: "started", id: "a" });
  await hub.at("2027-03-29T05:00Z");
  await beat("slow", { status: "started", id: "b" });
  await beat("slow", { id: "a" });
  expect((await beat("slow", { id: "a" })).body.duplicate).toBe(true);
  expect(await states("slow")).toEqual(["succeeded", "running", "scheduled"]);
});

test("a ping address takes a bare request, a log and an exit code, until it is replaced", async () => {
  await define(watched("sync", ""));
  const env = { SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token };
  const { out: address } = await runCli(env, "ping-address sync");
  await fetch(`${address}/start`);
  await fetch(`${address}/3`, {
    method: "POST",
    body: Buffer.from("rsync: no route to host\0\xff", "latin1"),
  });
  await box.settle();
  expect(alerts("sync")).toEqual([expect.stringMatching(/no route to host.* \(exit code 3\)/)]);
  await fetch(address);
  await box.settle();
  expect(await states("sync")).toEqual(["ad hoc failed", "ad hoc succeeded"]);
  expect(await open("sync")).toBe(0);

  expect((await fetch(`${address}/done`)).status).toBe(404);
  expect((await runCli(env, "ping-address sync")).err).toContain("--replace");
  await runCli(env, "ping-address sync --replace");
  expect((await fetch(address)).status).toBe(404);
});

test("mistakes are named", async () => {
  await define('name: plain\ntasks: { a: { script: "true" } }');
  expect((await beat("plain")).body.error.message).toContain("has no heartbeat task");
  expect(await define("name: two\ntasks: { a: { heartbeat: {} }, b: { heartbeat: {} } }")).toEqual([
    expect.stringContaining("only one heartbeat"),
  ]);
});

function watch(env: object, ...args: string[]) {
  const line = ["--import", "tsx", "src/main.ts", "watch", ...args];
  return new Promise<{ code: unknown; out: string; err: string }>((resolve) =>
    execFile(process.execPath, line, { env: { PATH: process.env.PATH, ...env } }, (error, out, err) =>
      resolve({ code: error?.code ?? 0, out, err }),
    ),
  );
}

test("watch passes the output and the exit code through, whatever becomes of its report", async () => {
  await define(`${watched("named", "")}---\n${watched("pinged", "")}`);
  const { path } = (await api("POST", "/v1/heartbeats/pinged/address")).body;
  await writeFiles(box.dir, {
    "cron/.env": `SIGNALBOX_URL=${box.url}\nSIGNALBOX_API_TOKEN=${box.token}`,
  });
  const cutsOff = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  onTestFinished(() => void cutsOff.close());
  await once(cutsOff, "listening");
  const { port } = cutsOff.address() as AddressInfo;
  const script = ["--", "sh", "-c", 'echo "out$SIGNALBOX_API_TOKEN"; echo "ERROR: no rows" >&2; exit 7'];
  const [named, pinged, down, unset] = await Promise.all([
    watch({ SIGNALBOX_DIR: `${box.dir}/cron` }, "named", ...script),
    watch({}, box.url + path, "--", "no-such-program"),
    watch({}, `http://127.0.0.1:${port}${path}`, "--", "echo", "--help"),
    watch({ SIGNALBOX_CA_FILE: "/no/such/file" }, "named", ...script),
  ]);
  await box.settle();
  expect(named).toEqual({ code: 7, out: "out\n", err: "ERROR: no rows\n" });
  expect(await states("named")).toEqual(["ad hoc failed"]);
  expect(alerts("named")).toEqual([expect.stringContaining("ERROR: no rows (exit code 7)")]);
  expect(pinged.code).toBe(127);
  expect(alerts("pinged")).toEqual([expect.stringContaining("command not found")]);
  expect(down).toMatchObject({ code: 0, err: expect.stringContaining("could not be reported") });
  expect(unset).toMatchObject({
    code: 7,
    out: "out\n",
    err: expect.stringContaining("could not be reported"),
  });
}, 120_000);

test("an event that never came stops holding its incident open once a later period has its own", async () => {
  const events = await startHub(
    [
      { name: "file", period: "day", sla: "05:00", waits: true },
      { name: "load", after: ["file"], sla: "06:00" },
    ],
    { now: "2027-02-01T00:00Z" },
  );
  const unresolved = () => listIncidents(events.box.services, SYSTEM, { state: "open" });
  await events.at("2027-02-01T07:00Z");
  expect(await unresolved()).toHaveLength(1);
  await events.at("2027-02-02T01:00Z");
  await events.finish("file");
  expect(await unresolved()).toEqual([]);

  await apiOf(events.box)("POST", "/v1/events", { name: "file", id: "late", at: "2027-02-01T12:00:00Z" });
  await events.box.settle();
  expect((await events.box.runs("load"))[0]!.state).toBe("succeeded");
  expect(events.thread().join()).not.toContain("Reopened");
});
