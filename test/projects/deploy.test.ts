import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { listAudit } from "../../src/operations/access/audit.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox, writeFiles } from "../support/signalbox.ts";
import { folderWith, outputsOf, says, teamFolder, yaml } from "./setup.ts";

const box = await startTestSignalbox({
  now: "2027-02-01T12:00:00Z",
  env: { SIGNALBOX_ENV: "staging", LAKE_LOGIN: "kX9fQ2mZ7pLw4RtY" },
  files: {
    "signalbox.yml":
      "pools: { warehouse: 2 }\nconnections: { shared: { type: http, url: 'http://127.0.0.1:1/shared' } }",
    ...yaml("ingest", 'schedule: "0 2 * * *"'),
  },
});
afterAll(() => box.stop());
const api = apiOf(box);
const names = async () => [...(await box.services.engine.catalog()).pipelines.keys()];

test("a run keeps its release's files to its end, a rerun takes the newest, and a rollback brings back the old", async () => {
  const gate = await folderWith({});
  const team = await teamFolder(box, "keeps", {
    "say.sh": says(1),
    "pipelines/keeps.yml": `name: keeps
tasks:
  first: { script: "touch ${gate}/begun; until test -e ${gate}/go; do sleep 0.02; done", queue: own }
  second: { needs: [first], script: ./say.sh }`,
  });
  const first = await team.deploy();
  const { id } = await box.trigger("keeps");
  await expect.poll(() => existsSync(join(gate, "begun"))).toBe(true);
  expect((await team.cli("deploy")).out).toBe(`No changes: keeps stays at release ${first.release.id}.`);
  await team.write({ "say.sh": says(2) });
  expect((await team.cli("diff")).out).toBe(`Its files differ from those of release ${first.release.id}.`);
  const second = await team.deploy();
  expect(second).toMatchObject({ outcome: "deployed", plan: { changes: [] } });
  await writeFiles(gate, { go: "" });
  expect(await box.finished(id)).toMatchObject({ state: "succeeded", release: first.release.id });
  expect((await box.tasks(id)).second.output).toBe(1);

  expect((await api("POST", `/v1/runs/${id}/rerun`, {})).status).toBe(200);
  expect(await box.finished(id)).toMatchObject({ generation: 2, release: second.release.id });
  expect((await box.tasks(id)).second.output).toBe(2);

  await team.deploy({ "say.sh": says(3) });
  for (const expected of [2, 1]) {
    expect((await team.cli("rollback")).code).toBe(0);
    expect((await outputsOf(box, "keeps")).second).toBe(expected);
  }
  expect(await team.cli("rollback keeps")).toMatchObject({
    code: 1,
    err: "keeps has no earlier release to go back to.",
  });
  expect((await team.cli("releases keeps")).out).toMatch(
    /\(current\) +keeps .*token:environment +back to \d+/,
  );
});

test("code, job types and connections travel with a release, in the server's environment, and only workers load them", async () => {
  const marks = await folderWith({});
  const team = await teamFolder(box, "coded", {
    "signalbox.yml": `project: coded
admins: [U0NOBODY1]
vars: { schema: live }
connections: { lake: { type: lake, bucket: live } }
environments: { staging: { vars: { schema: stg }, connections: { lake: { bucket: { file: bucket.txt } } } } }`,
    "bucket.txt": "the-staging-bucket",
    "lib/answer.ts": "export const answer = 42;",
    "pipelines/coded.ts": `import { appendFileSync } from "node:fs";
      import { defineJobType, pipeline, z } from "signalbox";
      import { answer } from "../lib/answer.ts";
      appendFileSync("${marks}/loads", process.pid + "\\n");
      export const lake = defineJobType({
        name: "lake",
        schema: z.object({ connection: z.string() }),
        connections: { lake: z.looseObject({}) },
        async start({ connection }) {
          const [own, shared] = [await connection("lake"), await connection("shared")];
          return { state: "succeeded", output: [own.bucket.length, shared.url] };
        },
      });
      export default pipeline({ name: "coded" }, ({ task }) => {
        task("code", async ({ vars, secrets }) => (await secrets.set("key", "a-stored-secret"), [answer, vars.schema]));
        task("custom", { lake: { connection: "lake" }, pool: "warehouse" });
      });`,
  });
  const { code, err } = await team.cli("deploy");
  expect([code, err]).toEqual([
    0,
    "signalbox.yml:2: warning: admins: It is ignored, since only the project main sets it.",
  ]);
  expect(await outputsOf(box, "coded")).toEqual({
    code: [42, "stg"],
    custom: [18, "http://127.0.0.1:1/shared"],
  });
  // The command line runs in this process too.
  expect(
    readFileSync(join(marks, "loads"), "utf8")
      .split("\n")
      .filter((pid) => +pid === process.pid),
  ).toHaveLength(1);
  expect(await box.services.db.query("select name from secrets")).toEqual([{ name: "project/coded/key" }]);

  const other = await teamFolder(box, "borrower", yaml("borrows", "", "lake: { connection: lake }"));
  expect((await other.cli("deploy")).err).toContain(
    'pipelines/borrows.yml:3: tasks.only: Unknown key "lake"',
  );
});

test("a secret that one project's connection refers to is masked in another's tasks", async () => {
  const connections =
    "connections: { api: { type: http, url: 'http://127.0.0.1:1', token: { env: LAKE_LOGIN } } }";
  await (
    await teamFolder(box, "", { "signalbox.yml": `project: owner\n${connections}`, ...yaml("owned") })
  ).deploy();
  await expect.poll(() => box.services.vault.redactor().text("kX9fQ2mZ7pLw4RtY")).toBe("[redacted]");
});

test("a setup runs once before the first task, and one that fails leaves the last release in effect", async () => {
  const marks = await folderWith({});
  const team = await teamFolder(box, "built", {
    "signalbox.yml": `project: built\nsetup: echo >> ${marks}/count; ./build.sh`,
    "build.sh": "#!/bin/sh\necho 7 > built.json",
    ...yaml("built", "", `script: 'cp built.json "$SIGNALBOX_OUTPUT"'`),
  });
  await team.deploy();
  expect([await outputsOf(box, "built"), await outputsOf(box, "built")]).toEqual([{ only: 7 }, { only: 7 }]);
  expect(readFileSync(join(marks, "count"), "utf8")).toBe("\n");
  await expect(team.deploy({ "build.sh": "#!/bin/sh\necho No such package; exit 3" })).rejects.toThrow(
    "The setup failed: it ended with exit code 3.\nNo such package",
  );
  expect(await outputsOf(box, "built")).toEqual({ only: 7 });
});

test("maps run in a release, and its scripts find the package with no node_modules", async () => {
  const team = await teamFolder(box, "mapped", {
    "find.cjs": 'console.log(JSON.stringify([require("signalbox/package.json").name]));',
    "pipelines/mapped.yml": `name: mapped
tasks:
  list: { script: '"${process.execPath}" find.cjs > "$SIGNALBOX_OUTPUT"' }
  each: { forEach: "{{ tasks.list.output }}", script: 'test -e find.cjs; echo 1 > "$SIGNALBOX_OUTPUT"' }`,
  });
  await team.deploy();
  expect(await outputsOf(box, "mapped")).toMatchObject({ list: ["signalbox"], each: [1] });
});

test("a deploy is checked against the other projects, and says whose pipelines it touches", async () => {
  const up = await teamFolder(box, "up", { ...yaml("orders", "after: [ingest]"), ...yaml("spare") });
  const down = await teamFolder(
    box,
    "down",
    yaml(
      "revenue",
      'after: [orders]\nperiod: day\nteam: finance\nsla: "06:00"',
      'script: "true", pool: warehouse',
    ),
  );
  const offline = await down.cli("validate --strict");
  expect(offline.code).toBe(0);
  expect(offline.out).toContain('revenue.yml:2: note: after: "orders" is not in this project.');
  await expect(down.deploy()).rejects.toThrow(
    'pipelines/revenue.yml:2: after: There is no pipeline "orders".',
  );
  expect((await down.cli("plan revenue")).err).toContain("orders, which is not in this folder");
  await up.deploy();
  await down.deploy();

  const refused = async (edits, message) => {
    await up.write(edits);
    for (const verb of ["diff", "deploy --yes"])
      expect(await up.cli(verb)).toMatchObject({ code: 1, err: expect.stringContaining(message) });
  };
  await refused(yaml("revenue"), '"revenue" belongs to the project down');
  await refused(
    { "pipelines/revenue.yml": null, ...yaml("orders", "after: [ingest, revenue]") },
    "form a cycle",
  );
  await refused(yaml("orders"), "It would break revenue, of the project down");
  await refused(
    { "pipelines/orders.yml": null },
    "orders cannot be removed: it is needed by revenue (project down)",
  );
  expect((await up.cli("rollback")).code).toBe(1);

  await up.write(yaml("orders", 'schedule: "0 3 * * *"'));
  expect((await up.cli("diff")).out).toMatch(/revenue +finance +06:00 +orders +down/);
  expect((await up.deploy()).release.changes).toMatchObject({ changed: ["orders"], rescheduled: ["orders"] });
  await box.moveTo("2027-02-02T04:00:00Z");
  await box.settle();
  expect((await box.runs("revenue")).filter(({ date }) => date === "2027-02-02")).toMatchObject([
    { state: "succeeded" },
  ]);

  await up.deploy(yaml("refunds"));
  await down.deploy(yaml("net", "after: [refunds]"));
  expect((await up.cli("rollback")).err).toContain("refunds cannot be removed");
});

test("removing pipelines and starting past slots take --yes, and a pipeline that returns gets its waiting runs back", async () => {
  await box.moveTo("2027-02-10T12:00:00Z");
  const late = yaml("late", 'schedule: "0 5 * * *"\nstart: 2027-02-08');
  const team = await teamFolder(box, "careful", {
    ...yaml("stays"),
    "pipelines/late.yml": `${late["pipelines/late.yml"]}\nafter: [never]`,
    ...yaml("never", 'schedule: "0 1 * * *"\nstart: 2027-02-08', 'script: "false"'),
  });
  const asked = await team.cli("deploy");
  expect(asked).toMatchObject({ code: 1, err: expect.stringContaining("start 6 past slots") });
  expect(asked.out).toContain("+ late\n    starts 3 past slots");
  expect(await names()).not.toContain("late");
  await team.deploy({}, "--yes");
  await box.settle();
  const states = async () => (await box.runs("late")).slice(0, 3).map(({ state }) => state);
  expect(await states()).toEqual(["blocked", "blocked", "blocked"]);

  await expect(team.deploy({ "pipelines/late.yml": null })).rejects.toThrow(
    "This would remove late. To go ahead, add --yes.",
  );
  await team.deploy({}, "--yes");
  expect(await states()).toEqual(["skipped", "skipped", "skipped"]);
  expect((await listAudit(box.services, SYSTEM, { subject: "late" })).entries).toMatchObject([
    { action: "remove-pipeline", actor: "token:environment" },
  ]);
  await box.advance(60_000);
  await team.cli("rollback");
  expect(await states()).toEqual(["blocked", "blocked", "blocked"]);
  await team.deploy(late);
  await box.settle();
  expect(await states()).toEqual(["succeeded", "succeeded", "succeeded"]);
});

test("a pipeline whose parameters the server would have to check with its code is refused", async () => {
  const team = await teamFolder(box, "checked", {
    "pipelines/checked.ts": `import { pipeline } from "signalbox";
      export default pipeline({ name: "checked", check: () => undefined }, { only: { script: "true" } });`,
  });
  await expect(team.deploy()).rejects.toThrow('checked has a "check"');
  const { out, err } = await team.cli("validate");
  expect(out + err).toMatch(/checked.ts:2: .*A deploy refuses it/);
});

test("a folder that forgets to name its project does not replace main, even with --yes", async () => {
  const team = await teamFolder(box, "", { "signalbox.yml": "pools: { warehouse: 2 }", ...yaml("unnamed") });
  await expect(team.deploy({}, "--yes")).rejects.toThrow("has none of main's pipelines (ingest)");
});

test("a project's token deploys and runs only that project", async () => {
  const make = (name, scopes, project?) => api("POST", "/v1/tokens", { name, scopes, project });
  expect((await make("any", ["deploy"])).status).toBe(400);
  expect((await make("wide", ["admin"], "mine")).status).toBe(400);
  const { token } = (await make("mine-ci", ["deploy", "run"], "mine")).body;
  const deploysOnly = (await make("mine-deploy", ["deploy"], "mine")).body.token;
  const [mine, theirs] = [
    await teamFolder(box, "mine", yaml("mine")),
    await teamFolder(box, "theirs", yaml("theirs")),
  ];
  expect((await mine.cli("deploy", { token })).code).toBe(0);
  expect((await theirs.cli("deploy", { token })).err).toContain("only the project mine");
  expect((await theirs.cli("rollback main", { token })).err).toContain("only the project mine");
  const statuses = [
    await api("POST", "/v1/pipelines/mine/runs", {}, token),
    await api("POST", "/v1/pipelines/mine/runs", {}, deploysOnly),
    await api("POST", "/v1/pipelines/ingest/runs", {}, token),
    await api("POST", "/v1/events", { name: "anything", id: "1" }, token),
  ];
  expect(statuses.map(({ status }) => status)).toEqual([200, 403, 403, 403]);
  await mine.write(yaml("ingest"));
  expect((await mine.cli("deploy --take-over", { token })).err).toContain("only the project mine");
});

test("an admin moves a pipeline to another project with its history", async () => {
  const from = await teamFolder(box, "from", { ...yaml("moves"), ...yaml("follows", "after: [moves]") });
  await from.deploy();
  await outputsOf(box, "moves");
  const to = await teamFolder(box, "to", {
    ...yaml("moves", "", "script: ./say.sh"),
    "say.sh": says("moved"),
  });
  await to.deploy({}, "--take-over");
  await from.deploy({ "pipelines/moves.yml": null });
  expect(await outputsOf(box, "moves")).toEqual({ only: "moved" });
  expect(await box.runs("moves")).toHaveLength(2);
});

test("old releases lose their files, and workers their folders", async () => {
  const team = await teamFolder(
    box,
    "often",
    yaml("often", "", `script: 'echo "\\"$PWD\\"" > "$SIGNALBOX_OUTPUT"'`),
  );
  const first = await team.deploy();
  const folder = (await outputsOf(box, "often")).only as string;
  expect(existsSync(folder)).toBe(true);
  for (let count = 0; count < 11; count++) await team.deploy({ count: String(count) });
  expect(await box.services.db.query("select from release_files where project = 'often'")).toHaveLength(10);
  await expect.poll(() => existsSync(folder)).toBe(false);
  expect((await team.cli(`rollback --to ${first.release.id}`)).err).toContain("only the last 10 are kept");
});

test("projects that take turns on a worker each keep their process for code", async () => {
  const names = ["turn-a", "turn-b", "turn-c", "turn-d", "turn-e"];
  for (const name of names) {
    const code = `import { pipeline } from "signalbox";
      export default pipeline({ name: "${name}" }, ({ task }) => task("pid", () => process.pid));`;
    await (await teamFolder(box, name, { "pipelines/code.js": code })).deploy();
  }
  const pids = [];
  for (const name of [...names, names[0]]) pids.push((await outputsOf(box, name)).pid);
  expect(pids[5]).toBe(pids[0]);
});

test.each(["DataEng", "360"])("the project %s can be listed and rolled back", async (project) => {
  const team = await teamFolder(box, project, yaml(`of-${project}`));
  await team.deploy();
  await team.deploy(yaml(`of-${project}`, "description: newer"));
  expect((await team.cli(`releases ${project.toLowerCase()}`)).out).toContain("changed of-");
  expect((await team.cli("rollback")).out).toContain(`Rolled back ${project}`);
});

test("a deploy that is overtaken during its setup leaves no folder on the worker", async () => {
  const note = join(await folderWith({}), "folder");
  const setup = `pwd > ${note}.new; mv ${note}.new ${note}; until test -e ${note}.go; do sleep 0.05; done`;
  const slow = await teamFolder(box, "raced", {
    "signalbox.yml": `project: raced\nsetup: ${setup}`,
    ...yaml("raced"),
  });
  const quick = await teamFolder(box, "raced", yaml("raced"));
  const refused = slow.cli("deploy");
  await expect.poll(() => existsSync(note)).toBe(true);
  await quick.deploy();
  // Both commands run in this process, and the one that ended has stopped listening for both.
  const said: unknown[] = [];
  const listening = vi.spyOn(console, "error").mockImplementation((text) => said.push(text));
  writeFileSync(`${note}.go`, "");
  await refused.finally(() => listening.mockRestore());
  expect(said.join()).toContain("Another deploy came first");
  await box.services.db.query("update setup_trials set seen_at = seen_at - interval '1 minute'");
  await quick.deploy({ later: "" });
  await expect.poll(() => existsSync(readFileSync(note, "utf8").trim())).toBe(false);
});
