import { randomUUID } from "node:crypto";
import { TODAY } from "../clock.ts";
import type { Installation } from "../installation.ts";
import { todaysRun } from "../scenarios.ts";
import { type Deployed, PROJECT } from "./deployed.ts";
import { Stopwatch, type Timings } from "./stopwatch.ts";
import { failure, heldRun, MARKET, outsideAlert } from "./subjects.ts";

/** `route` is as the OpenAPI document has it, then any query; `subjects` fill its placeholders in order. */
type Call = <Reply>(
  route: string,
  subjects?: (string | number | undefined)[],
  body?: unknown,
) => Promise<Reply | undefined>;

async function read(call: Call, installation: Installation): Promise<void> {
  const run = await todaysRun(installation, "daily-1");
  const lists = [
    "pipelines",
    "runs",
    "runs ?state=failed",
    `runs ?date=${TODAY}`,
    "runs ?pipeline=mds-sync&limit=1000",
  ];
  const reports = [
    "today",
    "today ?team=team-0",
    "today ?tag=tier1",
    "stale",
    "digest",
    "report ?period=week",
    "report ?period=month",
  ];
  const others = [
    "openapi.json",
    "server",
    "pauses",
    "incidents",
    "subscriptions",
    "markets",
    "audit",
    "tokens",
    "projects",
    "releases",
  ];
  for (const path of [...lists, ...reports, ...others]) await call(`GET /v1/${path}`);
  for (const path of ["/healthz", "/readyz"]) await call(`GET ${path}`);
  for (const part of ["", "/why", "/logs"]) await call(`GET /v1/runs/{id}${part}`, [run]);
  for (const part of ["", "/runs", "/history", "/lineage"])
    await call(`GET /v1/pipelines/{name}${part}`, ["daily-0"]);
  await call(`GET /v1/pipelines/{name}/history ?partition=${MARKET}`, ["mds-sync"]);
  await call("GET /v1/partitions/{set}", ["market"]);
}

async function steerRuns(call: Call, installation: Installation): Promise<void> {
  const started = await call<{ id: string }>("POST /v1/pipelines/{name}/runs", ["load"], {});
  await call("POST /v1/runs/{id}/cancel", [await heldRun(installation)], {});
  await call("POST /v1/runs/{id}/mark", [await heldRun(installation)], { state: "succeeded" });
  await call("POST /v1/runs/{id}/rerun", [await todaysRun(installation, "daily-49")], {});
  await call("POST /v1/reruns", [], { runIds: [started?.id] });
  await call("POST /v1/pipelines/{name}/backfill", ["daily-48"], { from: "2027-03-01", to: "2027-03-04" });
  await call("POST /v1/events", [], { name: "landed", id: randomUUID() });
  await call("POST /v1/pauses", [], { kind: "team", target: "team-0" });
  await call("POST /v1/pauses/resume", [], { kind: "team", target: "team-0" });
  await call("POST /v1/pauses", [], { kind: "tag", target: "tier1" });
  await call("POST /v1/pauses/{id}/resume", [await installation.number("select max(id) from pauses")], {});
  await heldRun(installation);
  const pending = await call<{ approvals: { id: string }[] }>("GET /v1/approvals");
  await call("POST /v1/approvals/{id}", [pending?.approvals[0]?.id], { decision: "approved" });
}

async function handleAlerts(call: Call, installation: Installation): Promise<void> {
  const { incident } = await failure(installation);
  await call("GET /v1/incidents/{id}", [incident]);
  await call("POST /v1/incidents/{id}/acknowledge", [incident], {});
  await call("PATCH /v1/incidents/{id}", [incident], { note: "Seen", close: true });
  await call("POST /v1/subscriptions", [], { recipient: "U0ANA", topics: ["daily-1*"] });
  await call("DELETE /v1/subscriptions ?recipient=U0ANA&topic=daily-1*");
  await call("POST /v1/mutes", [], { topic: "daily-2*", until: "2h" });
  await call("DELETE /v1/mutes ?topic=daily-2*");
}

async function takeOutsideAlerts(call: Call, installation: Installation): Promise<void> {
  const key = randomUUID();
  await call("POST /v1/alerts", [], { key, title: "DiskFull", status: "firing" });
  const labels = { alertname: "QueueLong", instance: key };
  const alerts = [
    { status: "firing", labels, annotations: {}, startsAt: installation.clock.now(), fingerprint: key },
  ];
  await call("POST /v1/alerts/alertmanager", [], {
    groupKey: key,
    status: "firing",
    groupLabels: labels,
    commonLabels: labels,
    alerts,
  });
  await call("POST /v1/incidents/{id}/lift", [await outsideAlert(installation)], {});
}

async function useProject(call: Call, { mapRun, logRun, deploy }: Deployed): Promise<void> {
  await call("GET /v1/runs/{id}/tasks/{task}/items", [mapRun, "load"]);
  for (const part of ["/lines", "/lines ?grep=row%20999", "/file"])
    await call(`GET /v1/runs/{id}/logs${part}`, [logRun]);
  await call("POST /v1/heartbeats/{name}", ["watched"], {});
  const made = await call<{ url: string }>("POST /v1/heartbeats/{name}/address", ["watched"], {
    replace: true,
  });
  const secret = JSON.stringify(made).match(/ping\/([\w-]+)/)?.[1];
  await call("GET /v1/ping/{secret}/{signal}", [secret, "start"]);
  await call("POST /v1/ping/{secret}", [secret], new Blob(["Done"], { type: "text/plain" }));
  await deploy();
  await call("POST /v1/projects/{project}/rollback", [PROJECT], {});
}

async function manageMarkets(call: Call, { operator }: Installation, round: number): Promise<void> {
  await call("GET /v1/markets/{key}", [MARKET]);
  await call("PATCH /v1/markets/{key}", [MARKET], { vans: round + 1 });
  for (const verb of ["pause", "resume", "boundary/recompute"])
    await call(`POST /v1/markets/{key}/${verb}`, [MARKET], {});
  const boundary = JSON.stringify(await call("GET /v1/markets/{key}/boundary", [MARKET]));
  await call(
    "PUT /v1/markets/{key}/boundary",
    [MARKET],
    new Blob([boundary], { type: "application/geo+json" }),
  );
  await call("POST /v1/markets/{key}/retire", ["operator-0-city-9"], {});
  await call("POST /v1/markets/{key}/restore", ["operator-0-city-9"], {});
  await call("PUT /v1/partitions/{set}/{key}", ["market", "operator-0-city-9"], { active: true });
  await call("PUT /v1/operators/{operator}/credentials", ["operator-0"], { mdsToken: operator.token });

  const city = (name: string): object => ({
    city: name,
    operator: "Operator 0",
    timezone: "UTC",
    mdsUrl: operator.cityUrl(name),
    historyDays: 1,
  });
  await call("POST /v1/markets", [], { params: city(`New ${round}`) });
  const row = city(`Listed ${round}`);
  const csv = new Blob([`${Object.keys(row).join()}\n${Object.values(row).join()}\n`], { type: "text/csv" });
  const checked = await call<{ batch: { id: string } | null }>("POST /v1/market-batches", [], csv);
  await call("POST /v1/market-batches/{id}/start", [checked?.batch?.id], {});
}

async function administer(call: Call): Promise<void> {
  const name = `bench-${randomUUID().slice(0, 8)}`;
  await call("POST /v1/tokens", [], { name, scopes: ["read"] });
  await call("DELETE /v1/tokens/{name}", [name]);
  await call("POST /v1/console/links", [], {});
  await call("POST /v1/secrets/rotate", [], {});
}

export async function timeApi(
  installation: Installation,
  deployed: Deployed,
  rounds: number,
): Promise<Timings> {
  const stopwatch = new Stopwatch();
  const call: Call = (route, subjects = [], body) => {
    const [method = "", template = "", query = ""] = route.split(" ");
    const path = template.replace(/\{\w+\}/g, () => String(subjects.shift()));
    return stopwatch.time(route, () => installation.api(method, path + query, body));
  };
  for (let round = 0; round < rounds; round++) {
    for (const part of [read, steerRuns, handleAlerts, takeOutsideAlerts, manageMarkets, administer])
      await part(call, installation, round);
    await useProject(call, deployed);
  }
  const { paths } = await installation.api<{ paths: Record<string, object> }>("GET", "/v1/openapi.json");
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  return stopwatch.timings(routes);
}
