import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { startPlatform } from "../reports/platform.ts";
import { startDatadog } from "../support/datadog.ts";
import { startSlack } from "../support/slack.ts";

let now = () => new Date("2027-03-01T00:00:00Z");
const clock = { now: () => now() };
const [datadog, slack] = await Promise.all([startDatadog({ clock }), startSlack({ clock })]);
const { box, broken, flaky, passTime } = await startPlatform({
  env: { ...datadog.env, ...slack.env },
});
now = () => box.clock.now();
afterAll(async () => {
  await box.stop();
  await Promise.all([datadog.close(), slack.close()]);
});

const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

beforeAll(async () => {
  // The first points must arrive before the clock jumps.
  await box.tick();
  const { db } = box.services;
  await db.query(`insert into markets (key, name, operator, operator_key, timezone, mds_url, dialects, warehouses,
      deployment_spots, shifts, extras, history_from, read_until, synced_at, created_at)
    values ('acme-pune', 'Pune', 'Acme', 'acme', 'UTC', '', '{}', '[]', '[]', '[]', '{}', now(), now(), '2027-03-02T09:00Z', now())`);
  broken.add("ingest 2027-03-01 19");
  flaky.add("placement");
  await passTime("2027-03-02T10:00:00Z");
  broken.clear();
  const failed = (await box.runs("ingest")).find(({ state }) => state === "failed")!;
  await rerun(box.services, SYSTEM, { runIds: [failed.id] });
  await box.settle();

  // A worker that took a task and was never heard of again.
  await box.edit({
    "pipelines/lost.yml": "name: lost\nteam: ops\ntasks: { one: { script: 'true', queue: nowhere } }",
  });
  await box.restart(() => (box.env.SIGNALBOX_QUEUES = "default"));
  const { id } = await box.trigger("lost");
  await box.services.db.query(
    `update tasks set state = 'running', attempts = 1, started_at = $2, offered_at = null, worker = 'gone',
       lease_until = now() - interval '1 minute' where run_id = $1`,
    [id, now()],
  );
  await box.settle();
  await box.advance(MINUTE);
  await box.advance(MINUTE);
});

test("every metric and tag that the dashboard and monitors name is one we emit", () => {
  const text = read("deploy/datadog/dashboard.json") + read("deploy/datadog/monitors.json");
  const queries = [...text.matchAll(/(signalbox\.[\w.]+)\{([^}]*)\}(?: by \{([^}]*)\})?(\.as_count)?/g)];
  expect(queries).toHaveLength(text.match(/signalbox\.\w/g)!.length);
  for (const [query, metric, filter = "", groups = "", asCount] of queries) {
    const wanted = [...filter.split(","), ...groups.split(",")]
      .map((part) => part.replace("$", ""))
      .filter((part) => /\w/.test(part));

    const hasAll = (tags: string[]) =>
      wanted.every((part) => tags.some((tag) => tag === part || tag.startsWith(`${part}:`)));
    const point = datadog.points().find((each) => each.metric === metric && hasAll(each.tags));
    expect(point?.type, query).toBe(asCount ? "count" : "gauge");
  }
  expect(datadog.violations).toEqual([]);
});

test("the docs list exactly what is emitted", () => {
  const table = /### Metrics[^]*?###/.exec(read("docs/monitoring.md"))![0];
  const listed = [...table.matchAll(/^\| ([^|]+)\|/gm)].flatMap(
    ([, cell]) => cell!.match(/(?<=`)\w+\.\w+(?=`)/g) ?? [],
  );
  const emitted = datadog.points().map(({ metric }) => metric.replace(/^signalbox\.|\.(avg|max)$/g, ""));
  expect(new Set(emitted)).toEqual(new Set(listed));
});

test("gauges and results have the true values", () => {
  expect(datadog.latest("signalbox.pipeline.since_success", ["pipeline:ingest"])).toBe(120);
  expect(datadog.latest("signalbox.market.staleness", ["market:acme-pune"])).toBe(3720);
  expect(datadog.latest("signalbox.pool.capacity", ["pool:warehouse"])).toBe(2);
  expect(datadog.latest("signalbox.workers.alive")).toBeGreaterThan(0);
  expect(datadog.latest("signalbox.slack.connected")).toBe(1);
  expect(datadog.sum("signalbox.sla.results", ["result:missed", "team:analytics"])).toBe(1);
  expect(datadog.sum("signalbox.task.lost")).toBe(1);
});

test("an incident makes one event when it opens and one when it resolves", () => {
  const events = datadog.events.filter(({ tags }) => tags.includes("pipeline:ingest"));
  expect(events.map(({ alert_type }) => alert_type)).toEqual(["error", "success"]);
  expect(events[0].aggregation_key).toBe(events[1].aggregation_key);
  expect(events[0].text).toMatch(/connection refused/);
});
