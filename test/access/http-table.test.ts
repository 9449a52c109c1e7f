import { afterAll, expect, test } from "vitest";
import { routes } from "../support/built-in.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { digestOf, pack } from "../../src/platform/archive/archive.ts";
import { apiOf } from "../support/api.ts";
import { startGuarded } from "./setup.ts";

const SCOPES = ["read", "run", "deploy", "markets", "admin"];

const world = await startGuarded();
afterAll(() => world.stop());
const api = apiOf(world.box);
const tokens: Record<string, string> = {};
for (const scope of SCOPES)
  tokens[scope] = (
    await api("POST", "/v1/tokens", {
      name: scope,
      scopes: [scope],
      project: scope === "deploy" ? "team" : undefined,
    })
  ).body.token;
await api("POST", "/v1/tokens", { name: "spare", scopes: ["read"] });

const id = String(world.failed.id);
const held = (await world.box.trigger("hold")).id;
await world.box.edit({ "pipelines/cron-job.yml": "name: cron-job\ntasks: { job: { heartbeat: {} } }" });
await world.box.edit({
  "pipelines/mapped.yml": "name: mapped\ntasks: { each: { forEach: [1], script: 'true' } }",
});
const mapped = (await world.box.trigger("mapped")).id;
await world.box.settle();
const square = {
  type: "Polygon",
  coordinates: [
    [
      [-9.2, 38.7],
      [-9.1, 38.7],
      [-9.1, 38.8],
      [-9.2, 38.7],
    ],
  ],
};
const market = "/v1/markets/acme-lisbon";

const paused = (await pause(world.box.services, SYSTEM, { kind: "pipeline", target: "gate" })).pause;

world.box.services.project.settings.alertRules.push({ match: {}, holds: ["pipeline:none"] });
await api("POST", "/v1/alerts", { key: "down", title: "Down", status: "firing" });
const holding = (await world.box.services.engine.catalog()).holds[0]!.incidentId;

const archive = await pack(world.box.dir, ["signalbox.yml"]);
const definitions = { texts: { "signalbox.yml": "project: team" }, pipelines: [] };
const LINK = "POST /v1/console/links";
const DIFF = "POST /v1/projects/:project/diff";

/** Every call that changes something, or that not every token may make: the scope it takes, and a request. */
const GUARDED: [route: string, scope: string, path?: string, body?: unknown][] = [
  ["POST /v1/alerts", "admin", undefined, { key: "a", title: "A", status: "resolved" }],
  [
    "POST /v1/alerts/alertmanager",
    "admin",
    undefined,
    { groupKey: "a", status: "resolved", alerts: [{ status: "resolved" }] },
  ],
  ["POST /v1/alerts/datadog", "admin", undefined, { title: "[Recovered] A" }],
  ["POST /v1/incidents/:id/lift", "run", `/v1/incidents/${holding}/lift`],
  ["POST /v1/incidents/:id/acknowledge", "run", "/v1/incidents/1/acknowledge"],
  ["PATCH /v1/incidents/:id", "run", "/v1/incidents/1", { note: "seen" }],
  ["POST /v1/pipelines/:name/runs", "run", "/v1/pipelines/landed/runs"],
  ["POST /v1/pipelines/:name/runs", "markets", "/v1/pipelines/mds-sync/runs", { partition: "acme-lisbon" }],
  [
    "POST /v1/pipelines/:name/runs",
    "markets",
    "/v1/pipelines/onboard-city/runs",
    { params: world.params("Porto") },
  ],
  ["POST /v1/runs/:id/rerun", "run", `/v1/runs/${id}/rerun`],
  ["POST /v1/reruns", "run", undefined, { runIds: [id] }],
  [
    "POST /v1/pipelines/:name/backfill",
    "run",
    "/v1/pipelines/ingest/backfill",
    { from: "2027-01-30", to: "2027-01-30" },
  ],
  ["POST /v1/runs/:id/cancel", "run", `/v1/runs/${held}/cancel`],
  ["POST /v1/runs/:id/mark", "run", `/v1/runs/${held}/mark`, { state: "skipped" }],
  ["POST /v1/heartbeats/:name", "run", "/v1/heartbeats/cron-job"],
  ["POST /v1/heartbeats/:name/address", "run", "/v1/heartbeats/cron-job/address"],
  ["POST /v1/events", "run", undefined, { name: "orders", id: "1" }],
  ["PUT /v1/partitions/:set/:key", "run", "/v1/partitions/region/eu"],
  ["PUT /v1/partitions/:set/:key", "markets", "/v1/partitions/market/acme-lisbon", { values: { tier: 1 } }],
  ["POST /v1/pauses", "run", undefined, { target: "greet" }],
  ["POST /v1/pauses/resume", "run", undefined, { target: "greet" }],
  ["POST /v1/pauses/:id/resume", "run", `/v1/pauses/${paused.id}/resume`],
  ["POST /v1/subscriptions", "run", undefined, { recipient: "U0ANA", topics: ["ingest"] }],
  ["DELETE /v1/subscriptions", "run", "/v1/subscriptions?recipient=U0ANA&topic=ingest"],
  ["POST /v1/mutes", "run", undefined, { topic: "ingest" }],
  ["DELETE /v1/mutes", "run", "/v1/mutes?topic=ingest"],
  ["POST /v1/markets", "markets", undefined, { params: world.params("Lisbon") }],
  ["PATCH /v1/markets/:key", "markets", market, { vans: 3 }],
  ["POST /v1/markets/:key/pause", "markets", `${market}/pause`],
  ["POST /v1/markets/:key/resume", "markets", `${market}/resume`],
  ["PUT /v1/markets/:key/boundary", "markets", `${market}/boundary`, square],
  ["POST /v1/markets/:key/boundary/recompute", "markets", `${market}/boundary/recompute`],
  [
    "PUT /v1/operators/:operator/credentials",
    "markets",
    "/v1/operators/acme/credentials",
    { mdsToken: world.operator.token },
  ],
  ["POST /v1/market-batches", "markets", undefined, "city,operator,timezone,mdsUrl\nFaro,Acme,UTC,nowhere"],
  ["POST /v1/market-batches/:id/start", "markets", "/v1/market-batches/unknown/start"],
  ["POST /v1/markets/:key/retire", "markets", `${market}/retire`],
  ["POST /v1/markets/:key/restore", "markets", `${market}/restore`],
  ["DELETE /v1/markets/:key", "markets", "/v1/markets/unknown"],
  ["POST /v1/approvals/:id", "admin", `/v1/approvals/${world.approval}`, { decision: "approved" }],
  ["POST /v1/projects/:project/files", "deploy", "/v1/projects/team/files", archive],
  [
    "POST /v1/projects/:project/releases",
    "deploy",
    "/v1/projects/team/releases",
    { definitions, files: digestOf(archive) },
  ],
  ["POST /v1/projects/:project/rollback", "deploy", "/v1/projects/team/rollback?unknown", { to: 999 }],
  ["GET /v1/tokens", "admin"],
  ["POST /v1/tokens", "admin", undefined, { name: "another", scopes: ["admin"] }],
  ["DELETE /v1/tokens/:name", "admin", "/v1/tokens/spare"],
  ["POST /v1/secrets/rotate", "admin"],
];

const closed = Object.values(routes)
  .flatMap((group) => group.filter((route) => !route.open))
  .map(({ method, path }) => `${method.toUpperCase()} ${path}`);
const reads = closed.filter(
  (route) => route !== DIFF && route !== LINK && !GUARDED.some(([guarded]) => guarded === route),
);

test("every call that is not in the table only reads", () => {
  expect(reads.filter((route) => !route.startsWith("GET "))).toEqual([]);
});

test.each(reads)("%s takes any token, and no less", async (route) => {
  const path = route
    .slice("GET ".length)
    .replace("runs/:id/tasks/:task", `runs/${mapped}/tasks/each`)
    .replace("runs/:id", `runs/${id}`)
    .replace(/:\w+/, (name) => ({ ":name": "ingest", ":key": "acme-lisbon", ":set": "market" })[name] ?? "1");
  for (const token of [null, "sbx_wrong"])
    expect((await api("GET", path, undefined, token)).status).toBe(401);
  for (const scope of SCOPES) expect((await api("GET", path, undefined, tokens[scope])).status).toBe(200);
});

test(`${LINK} takes any token, and no less`, async () => {
  const statusWith = async (token: string | null) =>
    (await api("POST", "/v1/console/links", {}, token)).status;
  for (const token of [null, "sbx_wrong"]) expect(await statusWith(token)).toBe(401);
  for (const scope of SCOPES) expect(await statusWith(tokens[scope])).toBe(200);
});

test(`${DIFF} takes any token, and no less, and changes nothing`, async () => {
  const statusWith = async (token: string | null) =>
    (await api("POST", "/v1/projects/team/diff", { definitions }, token)).status;
  const before = await world.state();
  for (const token of [null, "sbx_wrong"]) expect(await statusWith(token)).toBe(401);
  for (const scope of SCOPES) expect(await statusWith(tokens[scope])).toBe(200);
  expect(await world.state()).toEqual(before);
});

test.each(GUARDED)(
  "%s takes the %s scope or admin, and otherwise changes nothing",
  async (route, needed, given, body) => {
    const [method, template] = route.split(" ");
    const statusWith = async (token: string | null) =>
      (await api(method, given ?? template, body, token)).status;
    const before = await world.state();
    for (const token of [null, "sbx_wrong"]) expect(await statusWith(token)).toBe(401);
    for (const scope of SCOPES.filter((each) => each !== needed && each !== "admin")) {
      expect(await statusWith(tokens[scope]), scope).toBe(403);
    }
    expect(await world.state()).toEqual(before);
    expect(await statusWith(tokens[needed])).toBe(given?.includes("unknown") ? 404 : 200);
    // It may have nothing left to do.
    expect([200, 404, 409]).toContain(await statusWith(tokens.admin));
  },
);
