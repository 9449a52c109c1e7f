import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { locate } from "../../src/definitions/code-location.ts";
import { HOUR } from "../../src/model/clock.ts";
import { ExactNumber, stringifyJson } from "../../src/model/json.ts";
import { begin, projectOf, runTask } from "../jobs/project.ts";
import { startTestSignalbox, type TestSignalbox, writeFiles } from "../support/signalbox.ts";
import { codeFile, marked } from "./code.ts";

const SECRET = "hunter2-of-the-depot";
const CODE = codeFile({
  values: `async ({ params, now, settings, partitions }) => {
    await partitions.put("depot", "north", { values: { id: params.id } });
    const { values } = await partitions.get("depot", "north");
    return { exact: [params.id, values.id].map((id) => id instanceof ExactNumber), id: params.id, big: 2n ** 64n,
      now: now(), admins: settings.admins, parent: process.ppid };
  }`,
  talks: `async ({ params, secrets, progress }) => {
    console.log("password", params.secret);
    await secrets.set("token", "a-stored-token");
    secrets.hide("a-passing-token");
    console.error(await secrets.get("token"), "a-passing-token");
    progress("half way");
  }`,
  resumes: [
    { retries: 3, retryDelay: "0s" },
    `async ({ checkpoint }) => {
      if (checkpoint.value) throw new PermanentError("saw " + checkpoint.value.at);
      await checkpoint.save({ at: new Date(0) });
      throw new Error("once more");
    }`,
  ],
  stores: `async ({ db, sql }) => {
    await sql.query("create table notes (note_id bigint primary key, at timestamptz, body jsonb)");
    await db("notes").insert({ note_id: 1, at: new Date(0), body: { a: 1 } });
    await sql.transaction((tx) => tx.query("insert into notes values ($1)", [2]));
    await db.transaction(async (tx) => { await tx("notes").insert({ note_id: 3 }); throw new Error("undo"); }).catch(() => {});
    const code = await sql.query("insert into notes values (1)").catch((error) => error.code);
    const rows = await sql.query("select * from notes order by 1");
    return { code, rows, isDate: rows[0].at instanceof Date, built: await db("notes").count() };
  }`,
  "dies-in-transaction": `({ sql }) => sql.transaction(async (tx) => {
    await tx.query("create table half_done ()");
    process.kill(process.pid, "SIGKILL");
  })`,
  watches: `async ({ now }) => { const first = +now(); mark("watching"); while (+now() === first) await sleep(10); return now() - first; }`,
  "not-a-number": "() => ({ mean: NaN })",
  bulky: '() => "x".repeat(2 ** 21)',
});

const JOB_TYPE = `import { defineJobType, z } from "signalbox";
export default defineJobType({
  name: "shout",
  schema: z.object({ words: z.string().transform((text) => new Set([text])), raw: z.string() }),
  literal: ["raw"],
  start: async ({ settings, redact, params, write, startedAt }) => {
    write([...settings.words][0]);
    return { state: "succeeded", output: [settings.raw, redact(params.secret), startedAt instanceof Date, process.ppid] };
  },
});`;

const versioned = (version: number) => ({
  "pipelines/versioned.ts": `import { pipeline } from "signalbox";
    import { a } from "./_a.ts"; import { b } from "./_b.mjs"; import c from "./_c.json";
    export default pipeline({ name: "versioned" }, ({ task }) => task("job", () => [${version}, a, b, c.c]));`,
  "pipelines/_a.ts": `export const a = ${version};`,
  "pipelines/_b.mjs": `export const b = ${version};`,
  "pipelines/_c.json": `{ "c": ${version} }`,
});

let box: TestSignalbox;

beforeAll(async () => {
  const jobs = { shouts: { shout: { words: "{{ params.secret | upcase }}", raw: "{{ kept }}" } } };
  box = await startTestSignalbox({
    files: {
      ...projectOf(jobs, { admins: ["U0ADMIN"], mds: { allowHosts: ["127.0.0.1"] } }),
      ...versioned(1),
      "pipelines/code.ts": CODE,
      "pipelines/shout.ts": JOB_TYPE,
      "pipelines/onboard.ts": `import { onboardCity } from "signalbox";
        export default onboardCity({ tasks: ({ task }) => task("own", () => process.ppid) });`,
    },
  });
});
afterAll(() => box.stop());

test("code runs in a child of the worker, with long numbers, settings and the worker's clock", async () => {
  const { output } = await runTask(box, "values", { id: new ExactNumber("9007199254740993") });
  expect(stringifyJson([output.id, output.big])).toBe("[9007199254740993,18446744073709551616]");
  expect(output).toMatchObject({
    exact: [true, true],
    now: box.clock.now().toISOString(),
    admins: ["U0ADMIN"],
    parent: process.pid,
  });
});

test("what it prints is its log, without its secrets", async () => {
  expect(await runTask(box, "talks", { secret: SECRET })).toMatchObject({
    state: "succeeded",
    progress: { text: "half way" },
    log: expect.stringContaining("password [redacted]\n[redacted] [redacted]\n"),
  });
});

test("a checkpoint reaches the retry, and a PermanentError ends the retries", async () => {
  expect(await runTask(box, "resumes")).toMatchObject({ attempts: 2, error: "saw 1970-01-01T00:00:00.000Z" });
});

test("an output that cannot be stored is refused with the reason", async () => {
  expect((await runTask(box, "not-a-number")).error).toContain("mean is NaN");
  expect((await runTask(box, "bulky")).error).toContain("the limit is 1024 KiB");
});

test("db and sql work, with their transactions, types and errors", async () => {
  expect(await runTask(box, "stores")).toMatchObject({
    error: null,
    output: {
      code: "23505",
      rows: [
        { noteId: 1, at: "1970-01-01T00:00:00.000Z", body: { a: 1 } },
        { noteId: 2, at: null, body: null },
      ],
      isDate: true,
      built: [{ count: "2" }],
    },
  });
});

test("now() follows a clock that is moved while the task runs", async () => {
  const run = await begin(box, "watches");
  await marked(box, "watching");
  await box.advance(HOUR);
  expect((await run.ended(0)).output).toBe(HOUR);
});

test("a job type's schema and templates apply in its child, and what they make of a secret is masked", async () => {
  const { output, log } = await runTask(box, "shouts", { secret: SECRET });
  expect(output).toEqual(["{{ kept }}", "[redacted]", true, process.pid]);
  expect(log).toContain("[redacted]");
  expect(log).not.toContain(SECRET.toUpperCase());
});

test("a step that a project adds to onboarding runs in a child", async () => {
  const params = {
    city: "Lyon",
    operator: "Acme",
    timezone: "Europe/Paris",
    mdsUrl: `http://127.0.0.1:${new URL(box.url).port}/no-feed`,
    mdsToken: SECRET,
  };
  const { id } = await box.trigger("onboard-city", { params });
  await expect.poll(async () => (await box.tasks(id)).own?.output).toBe(process.pid);
});

test("a child loads a folder that its worker has never imported, and works in it", async () => {
  const dir = join(box.dir, "elsewhere");
  const code = '() => [process.cwd().endsWith("elsewhere"), process.env.STAGE]';
  await writeFiles(dir, { "pipelines/code.ts": codeFile({ bulky: code }) });
  locate([box.services.project.code.get("bulky")!], {
    dir,
    id: "elsewhere",
    cwd: dir,
    env: { STAGE: "blue" },
  });
  expect((await runTask(box, "bulky")).output).toEqual([true, "blue"]);
});

test("a child that dies in a transaction leaves nothing of it, and the database free", async () => {
  expect((await runTask(box, "dies-in-transaction")).error).toBe(
    "The process that ran its code was ended by SIGKILL.",
  );
  expect(await box.services.db.query("select to_regclass('half_done') as found")).toEqual([{ found: null }]);
});

test("a child runs the files as they were loaded, until a reload that they survive", async () => {
  await writeFiles(box.dir, versioned(2));
  expect((await runTask(box, "versioned")).output).toEqual([1, 1, 1, 1]);
  await box.app.reload();
  const { problems } = await box.edit({ ...versioned(3), "pipelines/versioned.ts": "process.exit(1)" });
  expect(problems).toMatchObject([
    { file: "pipelines/versioned.ts", message: expect.stringContaining("process.exit") },
  ]);
  expect((await runTask(box, "versioned")).output).toEqual([2, 2, 2, 2]);
});

test("a parameter check that never returns, exits or rejects leaves the server running", async () => {
  const checks = {
    endless: "() => { for (;;); }",
    exits: "() => process.exit(1)",
    rejects: "async () => { throw new Error('late'); }",
  };
  const pipelines = Object.entries(checks).map(
    ([name, check]) => `pipeline({ name: "${name}", check: ${check} }, { job: { script: "true" } })`,
  );
  await box.edit({
    "pipelines/checks.ts": `import { pipeline } from "signalbox"; export default [${pipelines.join()}];`,
  });
  await expect(box.trigger("endless")).rejects.toThrow("took more than 2 s");
  await expect(box.trigger("exits")).rejects.toThrow("called process.exit, which would stop");
  await expect(box.trigger("rejects")).rejects.toThrow("cannot be async");
});
