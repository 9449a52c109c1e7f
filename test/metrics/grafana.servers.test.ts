import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import pg from "pg";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { countOf, startPlatform } from "../reports/platform.ts";

const folder = new URL("../../deploy/grafana/", import.meta.url);
const read = (path: string) => readFileSync(new URL(path, folder), "utf8");
const dashboards = readdirSync(new URL("dashboards", folder)).map((file) =>
  JSON.parse(read(`dashboards/${file}`)),
);
const [datasource] = parse(read("provisioning/datasources/signalbox.yml")).datasources;

const { box, broken, flaky, passTime } = await startPlatform({ servers: true });
// Roles belong to the whole server, so the test has one of its own.
const role = `reader_${randomBytes(6).toString("hex")}`;
const reader = new pg.Client(
  Object.assign(new URL(box.env.DATABASE_URL!), { username: role, password: "dummy" }).href,
);
afterAll(async () => {
  await reader.end();
  await box.services.db.query(`drop owned by ${role}; drop role ${role}`);
  await box.stop();
});

beforeAll(async () => {
  broken.add("ingest 2027-03-01 19").add("placement 2027-03-02");
  flaky.add("ingest 2027-03-02");
  await passTime("2027-03-03T10:00:00Z");
  for (let times = 0; times < 2; times++)
    await box.services.db.query(read("reader-role.sql").replaceAll(datasource.user, role));
  await box.services.db.query(`alter role ${role} password 'dummy'`);
  await reader.connect();
});

/** As Grafana's Postgres source expands them. */
function expand(sql: string, team: string) {
  const [from, to] = ["'2027-02-28T00:00:00Z'", "'2027-03-03T10:00:00Z'"];
  return sql
    .replace(/\$__timeFilter\((\w+)\)/g, `$1 BETWEEN ${from} AND ${to}`)
    .replaceAll("$__timeFrom()", from)
    .replaceAll("$__timeTo()", to)
    .replaceAll("${team:sqlstring}", team)
    .replaceAll("$period", "week");
}

const panelRows = async (title: string, team = "'*'") => {
  const panel = dashboards.flatMap(({ panels }) => panels).find((each) => each.title === title);
  return (await reader.query({ text: expand(panel.targets[0].rawSql, team), rowMode: "array" })).rows;
};

test("every query of every dashboard finds rows under the read-only role", async () => {
  expect(dashboards).toHaveLength(2);
  for (const { panels, templating } of dashboards) {
    for (const { title, datasource: used, targets } of panels) {
      expect(used).toEqual({ type: datasource.type, uid: datasource.uid });
      const { rows, fields } = await reader.query(expand(targets[0].rawSql, "'*'"));
      expect(rows.length, title).toBeGreaterThan(0);
      if (targets[0].format === "time_series") expect(fields[0]!.name).toBe("time");
    }
    for (const { query } of templating.list.filter(({ type }) => type === "query")) {
      expect((await reader.query(query)).rows).toContainEqual({ team: "platform" });
    }
  }
});

test("the panels count what the runs say, for all teams and for some", async () => {
  const runs = await box.runs();
  expect(await panelRows("Succeeded")).toEqual([[String(countOf(runs).succeeded)]]);
  expect(await panelRows("Runs that failed")).toEqual([["3"]]);
  expect(await panelRows("Failed", "'platform','ml'")).toEqual([["1"]]);
});

test("the role can read no table, and write nothing", async () => {
  const { rows } = await reader.query(
    `select relname from pg_class where relnamespace = 'public'::regnamespace and relkind in ('r', 'v')
       and has_any_column_privilege(oid, 'select, insert, update')`,
  );
  expect(rows).toEqual([]);
  await expect(reader.query("select * from secrets")).rejects.toThrow(/permission denied/);
  await reader.query("set default_transaction_read_only = off");
  await expect(reader.query("delete from reporting.incidents")).rejects.toThrow(/permission denied/);
});
