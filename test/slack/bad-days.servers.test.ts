import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { textOf } from "../support/slack.ts";
import { DATA_PLATFORM, type Platform, startWithSlack } from "./platform.ts";

let p: Platform;
let database: "up" | "slow" | "down" = "up";
const sockets = new Set<Socket>();
let target: URL;

/** Stands between Signalbox and Postgres, to stall or cut the line. */
const proxy = createServer((client) => {
  if (database === "down") return void client.destroy();
  const server = connect(Number(target.port), target.hostname);
  for (const [from, to] of [
    [client, server],
    [server, client],
  ] as const) {
    sockets.add(from.on("error", () => {}).on("close", () => to.destroy()));
    from.on("data", (data) => to.write(data));
    if (database === "slow") from.pause();
  }
});

function setDatabase(state: typeof database) {
  database = state;
  for (const socket of sockets) socket[({ up: "resume", slow: "pause", down: "destroy" } as const)[state]]();
}

beforeAll(async () => {
  p = await startWithSlack({ servers: true, files: { "pipelines/platform.yml": DATA_PLATFORM } });
  await p.box.settle();
  target = new URL(p.box.env.DATABASE_URL!);
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const proxied = Object.assign(new URL(target), { port: String((proxy.address() as AddressInfo).port) });
  await p.box.restart(() => (p.box.env.DATABASE_URL = proxied.href));
});
afterAll(async () => {
  setDatabase("up");
  await p.stop();
  proxy.close();
});

const health = async () => JSON.stringify(await (await fetch(`${p.box.url}/healthz`)).json());

test("while the database stalls a loading view opens in time, and is then filled", async () => {
  setDatabase("slow");
  await p.admin.command("/pipelines backfill ingest");
  const form = await p.admin.modal(/One moment/);
  setDatabase("up");
  await expect.poll(() => textOf(form)).toMatch(/First date/);
});

test("a slow submission is acknowledged in time, and delivered twice it starts one run", async () => {
  await p.admin.command("/trigger greet");
  const form = await p.admin.modal(/Says hello/);
  setDatabase("slow");
  p.slack.faults.repeatNextDelivery();
  await p.admin.submit(form, { City: "Oslo" });
  expect(textOf(form)).toMatch(/Working on it/);
  setDatabase("up");
  await expect.poll(() => textOf(form)).toMatch(/Done/);
  await p.box.settle();
  expect(await p.box.runs("greet")).toHaveLength(1);
});

test("while the database is down people are told so, and a form keeps what they typed", async () => {
  await p.admin.command("/trigger greet");
  const form = await p.admin.modal(/Says hello/);
  setDatabase("down");
  await p.admin.submit(form, { City: "Lima" });
  await p.admin.modal(/cannot reach its database/);
  await p.slack.as("U0OPS").ask("/rerun ingest", /cannot reach its database/);
  await p.slack.as("U0OPS").ask("/pipelines help", /Start and rerun/);
  setDatabase("up");
  await p.admin.submit(form);
  await p.slack.message("C0GENERAL", /succeeded.*Lima/s);
});

test("a dead socket shows in the health checks, and is reconnected even after Slack refused to", async () => {
  p.slack.faults.inject("apps.connections.open", { error: "invalid_auth" });
  p.slack.dropSockets();
  await expect.poll(health).toMatch(/Socket Mode connection is down/);
  await expect.poll(health).not.toMatch(/is down/);
  await p.admin.ask("/pipelines help", /Start and rerun/);
});
