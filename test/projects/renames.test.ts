import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { listAudit } from "../../src/operations/access/audit.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { answerRename, listRenameQuestions } from "../../src/operations/projects/renames.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { saveSubscription, subscriptionsOf } from "../../src/alerts/tables/subscriptions.ts";
import { tallyFinishedRuns } from "../../src/reports/tallies.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox, writeFiles } from "../support/signalbox.ts";
import { folderWith, teamFolder, yaml } from "./setup.ts";

const DAILY = 'schedule: "0 2 * * *"\nstart: 2027-01-30';
const RULES = { "signalbox.yml": 'alertRules: [{ match: { alertname: Down }, holds: ["pipeline:feed"] }]' };
const box = await startTestSignalbox({
  now: "2027-02-01T12:00:00Z",
  files: { ...RULES, ...yaml("local", DAILY) },
});
afterAll(() => box.stop());
const { services } = box;

const gone = (name: string) => ({ [`pipelines/${name}.yml`]: null });
const states = async (name: string) => (await box.runs(name)).map(({ state }) => state);
const ids = async (name: string) => (await box.runs(name)).map(({ id }) => id);
const THREE_DAYS = ["succeeded", "succeeded", "succeeded", "scheduled"];
async function settled(name: string, expected: string[]) {
  await box.tick();
  await expect.poll(() => states(name), { timeout: 30_000 }).toEqual(expected);
}
const questionOn = async (name: string) =>
  (await listRenameQuestions(services, SYSTEM)).find(({ pipeline }) => pipeline === name);

/** The tables that still have the name in a column for a pipeline. Stored definitions never change. */
async function tablesNaming(name: string) {
  const columns = await services.db.query<
    Record<string, string>
  >(`select table_name, column_name from information_schema.columns
    join information_schema.tables using (table_schema, table_name)
    where table_schema = 'public' and table_type = 'BASE TABLE' and table_name <> 'definitions'
      and column_name in ('pipeline', 'parent_pipeline', 'target')`);
  const found: string[] = [];
  for (const { tableName, columnName } of columns) {
    const rows = await services.db.query(`select from ${tableName} where ${columnName} = $1`, [name]);
    if (rows.length > 0) found.push(tableName);
  }
  return found.sort();
}

test("formerly keeps history, pauses, subscriptions and other projects' dependants, and a rollback renames it back", async () => {
  const shop = await teamFolder(box, "shop", yaml("orders", `${DAILY}\nsla: 1h`));
  await shop.deploy({}, "--yes");
  const books = await teamFolder(box, "books", yaml("ledger", "after: [orders]\nstart: 2027-01-30"));
  await books.deploy({}, "--yes");
  await settled("ledger", THREE_DAYS);
  await tallyFinishedRuns(services.db);
  const history = await ids("orders");
  await pause(services, SYSTEM, { kind: "pipeline", target: "orders" });
  await pause(services, SYSTEM, { kind: "pipeline", target: "ord*" });
  const subscription = { recipient: "U0ANA", scope: "pipeline", target: "orders", kinds: ["failure"] };
  await saveSubscription(services.db, subscription, box.clock.now());
  expect(await tablesNaming("orders")).toEqual(
    expect.arrayContaining(["day_tallies", "edges", "pauses", "runs", "subscriptions", "timetables"]),
  );

  const { release, plan } = await shop.deploy({
    ...gone("orders"),
    ...yaml("sales", `${DAILY}\nsla: 1h\nformerly: orders`),
  });
  expect(release.changes).toEqual({
    added: [],
    changed: [],
    removed: [],
    rescheduled: [],
    renamed: [{ from: "orders", to: "sales" }],
  });
  expect(plan.touched).toMatchObject([{ pipeline: "ledger" }]);
  expect(await ids("sales")).toEqual(history);
  expect(await tablesNaming("orders")).toEqual([]);
  expect(await subscriptionsOf(services.db, ["U0ANA"])).toMatchObject([{ target: "sales" }]);
  const { pauses } = await services.engine.catalog();
  expect(pauses.map(({ target }) => target)).toEqual(["sales", "ord*", "sales"]);
  expect((await listAudit(services, SYSTEM, { subject: "sales" })).entries).toMatchObject([
    { action: "rename-pipeline", subject: "orders", detail: { to: "sales" } },
    { action: "pause" },
  ]);

  // The other team goes on writing the old name, also once `formerly` is gone, and nobody else may take it.
  await shop.deploy(yaml("sales", `${DAILY}\nsla: 1h`));
  await books.deploy({ "notes.txt": "" });
  const cascade = await rerun(services, SYSTEM, { runIds: [history[0]], downstream: true, dryRun: true });
  expect(cascade.runs.map(({ pipeline }) => pipeline)).toEqual(["sales", "ledger"]);
  const stranger = await teamFolder(box, "stranger", yaml("orders"));
  expect((await stranger.cli("deploy")).err).toContain(
    'ledger, of the project books, still uses "orders" to mean sales',
  );

  for (const _step of [1, 2]) expect((await shop.cli("rollback")).err).toBe("");
  expect(await ids("orders")).toEqual(history);
  expect(await tablesNaming("sales")).toEqual([]);
  expect((await services.engine.catalog()).dependantsOf("orders")).toMatchObject([{ name: "ledger" }]);
});

test("runs under way go on with their code and their limits", async () => {
  const gate = await folderWith({});
  const source = (spec: string) => ({
    "pipelines/slow.ts": `import { pipeline } from "signalbox";
      export default pipeline({ ${spec}, maxActiveRuns: 2 }, ({ task }) => {
        const first = task("first", { script: "touch ${gate}/begun; until test -e ${gate}/go; do sleep 0.02; done", concurrency: 1 });
        task("second", { needs: [first] }, () => 7);
      });`,
  });
  const team = await teamFolder(box, "slow", source('name: "slow"'));
  await team.deploy();
  const runs = [await box.trigger("slow"), await box.trigger("slow"), await box.trigger("slow")];
  await expect.poll(() => existsSync(join(gate, "begun")), { timeout: 30_000 }).toBe(true);
  await team.deploy(source('name: "steady", formerly: ["slow"]'));
  const limits = () =>
    services.db.query("select key, used, parked from limits where key ~ 'slow|steady' order by key");
  expect(await limits()).toEqual([
    { key: "runs:steady:", used: 2, parked: 1 },
    { key: "task:steady:first:", used: 1, parked: 1 },
  ]);
  await writeFiles(gate, { go: "" });
  for (const { id } of runs) {
    expect(await box.finished(id)).toMatchObject({ pipeline: "steady", state: "succeeded" });
    expect((await box.tasks(id)).second.output).toBe(7);
  }
  expect((await limits()).filter(({ used, parked }) => used + parked > 0)).toEqual([]);
  expect((await box.trigger("slow")).pipeline).toBe("steady");
});

test("a likely rename starts no past slot until it is answered, by an owner or by formerly", async () => {
  const names = ["red", "green", "blue"];
  const files = (suffix: string) =>
    Object.assign({}, ...names.map((name) => yaml(`${name}${suffix}`, DAILY)));
  const team = await teamFolder(box, "colours", files(""));
  await team.deploy({}, "--yes");
  for (const name of names) await settled(name, THREE_DAYS);
  const [red, blue] = [await ids("red"), await ids("blue")];
  await team.write(Object.assign(files("-2"), ...names.map(gone)));
  expect((await team.cli("deploy --yes")).out).toContain(
    "red-2 looks like red under a new name, so it does not start its 3 past slots",
  );
  for (const name of names) await settled(`${name}-2`, ["scheduled"]);

  const { id } = await questionOn("red-2");
  const answers = await Promise.all(
    ["renamed", "renamed"].map((answer) => answerRename(services, SYSTEM, { id, answer })),
  );
  expect(answers.filter(({ wasFirst }) => wasFirst)).toHaveLength(1);
  expect((await answerRename(services, SYSTEM, { id, answer: "new" })).question.answer).toBe("renamed");
  await answerRename(services, SYSTEM, { id: (await questionOn("green-2")).id, answer: "new" });
  await team.deploy(yaml("blue-2", `${DAILY}\nformerly: [blue]`));
  for (const name of names) await settled(`${name}-2`, THREE_DAYS);
  expect((await ids("red-2")).slice(0, 3)).toEqual(red.slice(0, 3));
  expect((await ids("blue-2")).slice(0, 3)).toEqual(blue.slice(0, 3));
  expect(await states("green")).toEqual(THREE_DAYS.slice(0, 3));
  expect(await listRenameQuestions(services, SYSTEM)).toEqual([]);
});

test("the folder given to start renames too, and a name that is in use cannot be a former one", async () => {
  await settled("local", THREE_DAYS);
  const history = await ids("local");
  const { problems } = await box.edit(yaml("nearby", `${DAILY}\nformerly: [local]`));
  expect(problems).toMatchObject([
    { line: 4, message: 'formerly: "local" is still the name of a pipeline here.' },
  ]);
  await box.edit({ ...gone("local"), ...yaml("reader", "after: [local]") });
  expect(await ids("nearby")).toEqual(history);
  await box.moveTo("2027-02-02T02:00:00Z");
  await settled("reader", ["succeeded", "scheduled"]);
});

test("a run that was held when its pipeline was removed is held when it returns", async () => {
  const child = yaml("held-child", "after: [held-parent]\nstart: 2027-02-02");
  const parent = (script: string) =>
    yaml("held-parent", "period: day\nstart: 2027-02-02", `script: "${script}"`);
  await box.moveTo("2027-02-02T03:00:00Z");
  const team = await teamFolder(box, "holds", { ...child, ...parent("false") });
  await team.deploy({}, "--yes");
  await settled("held-child", ["blocked", "scheduled"]);
  await team.deploy(parent("true"));
  const runIds = (await ids("held-parent")).slice(0, 1);
  await rerun(services, SYSTEM, { runIds, downstream: true, exclude: ["held-child"] });
  await settled("held-parent", ["succeeded", "scheduled"]);
  await team.deploy(gone("held-child"), "--yes");
  expect(await states("held-child")).toEqual(["skipped"]);
  await team.deploy(child, "--yes");
  expect((await box.runs("held-child"))[0]).toMatchObject({ state: "blocked", held: true });
});

test("an outside alert's hold and a job's heartbeats follow a rename", async () => {
  const api = apiOf(box);
  const alert = (status: string) => api("POST", "/v1/alerts", { key: "down", title: "Down", status });
  const beats = "heartbeat: { grace: 1h }";
  const team = await teamFolder(box, "feeds", { ...yaml("feed"), ...yaml("backup", "", beats) });
  await team.deploy();
  await alert("firing");
  await team.deploy({
    ...gone("feed"),
    ...gone("backup"),
    ...yaml("stream", "formerly: feed"),
    ...yaml("dump", "formerly: backup", beats),
  });
  const { id } = await box.trigger("stream");
  await box.settle();
  expect(JSON.stringify((await api("GET", `/v1/runs/${id}/why`)).body)).toContain("Down");
  await alert("resolved");
  await settled("stream", ["succeeded"]);

  expect((await api("POST", "/v1/heartbeats/backup", {})).status).toBeLessThan(300);
  await settled("dump", ["succeeded"]);
});

test("a parent's rename is no change to the folder of a project below it", async () => {
  const above = await teamFolder(box, "above", yaml("source"));
  await above.deploy();
  const below = await teamFolder(box, "below", yaml("sink", "after: [source]"));
  await below.deploy();
  await above.deploy({ ...gone("source"), ...yaml("spring", "formerly: source") });
  expect(await below.cli("diff --exit-code")).toMatchObject({ code: 0 });
  expect((await below.deploy()).outcome).toBe("unchanged");
});
