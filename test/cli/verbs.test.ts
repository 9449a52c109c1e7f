import { join } from "node:path";
import { execa } from "execa";
import { afterAll, expect, test } from "vitest";
import { announceLocal } from "../../src/interfaces/cli/connect.ts";
import { files } from "../http/project.ts";
import { runCli } from "../support/cli.ts";
import { startTestSignalbox, writeFiles } from "../support/signalbox.ts";

const box = await startTestSignalbox({ files });
afterAll(() => box.stop());
const env = { SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token, SIGNALBOX_DIR: box.dir, TZ: "UTC" };
const cli = (line: string | string[], more = {}) => runCli({ ...env, ...more }, line);

test("--wait shows progress and exits with the run's result", async () => {
  const good = await cli(["trigger", "Greet", "city=São Paulo", "--wait", "--json"]);
  expect(good.code).toBe(0);
  expect(good.err).toContain("say: succeeded");
  expect(JSON.parse(good.out)).toMatchObject({ state: "succeeded", params: { city: "São Paulo" } });
  const bad = await cli("trigger greet city=nowhere --wait");
  expect(bad).toMatchObject({
    code: 1,
    out: expect.stringContaining('failed: test "$CITY" != nowhere (exit code 1)'),
  });
});

test("a failure is found, explained and rerun by the words that Slack takes", async () => {
  await writeFiles(box.dir, { broken: "" });
  await box.moveTo("2027-02-01T02:00:00Z");
  await box.settle();
  await box.moveTo("2027-02-02T01:00:00Z");
  expect((await cli("why report yesterday")).out).toMatch(/└.*ingest[^]*no route to warehouse/);
  expect((await cli("logs ingest mon")).out).toContain(
    "load, attempt 1 of 1\nloading\nno route to warehouse",
  );
  expect((await cli("show report 1 Feb --wait")).code).toBe(1);
  await writeFiles(box.dir, { broken: null });
  expect((await cli("rerun ingest 1 Feb downstream --dry-run")).out).toContain("This would run 2 runs");
  const rerun = await cli("rerun ingest yesterday from fetch --downstream --wait");
  expect(rerun).toMatchObject({ code: 0, out: expect.stringContaining("2 of 2 runs succeeded") });
  expect((await cli("history ingest")).out).toMatch(/1 of 1 succeeded.*\nNext: ingest \(2027-02-02 02:00/);
  expect((await cli("lineage ingest")).out).toMatch(
    /downstream +report +analytics +waiting \(2027-02-02\) +ingest/,
  );
});

test("a backfill of many runs is followed to its end", async () => {
  const { code, out } = await cli("backfill ingest 2027-01-20 2027-01-26 --wait");
  expect([code, out.split("\n")[0]]).toEqual([0, "7 of 7 runs succeeded:"]);
  expect((await cli("runs ingest --date 25/01")).out).toMatch(/ingest +2027-01-25 02:00 +succeeded/);
  expect((await cli("show ingest 20-22 Jan")).err).toContain("That is 3 runs");
});

test("pause, cancel and mark say what they did, and are audited", async () => {
  const paused = await cli(["pause", "team:platform", "--until", "8h", "--why", "upgrade"]);
  expect(paused.out).toMatch(/until 2027-02-02 09:00\.\nThis threatens report/);
  expect((await cli("pauses")).out).toContain("upgrade");
  expect((await cli("resume team:platform")).out).toBe("Resumed team:platform.");
  await cli("trigger hold");
  expect((await cli("cancel hold --wait")).out).toContain("cancelled");
  expect((await cli("mark hold as skipped because done by hand")).out).toContain(": skipped");
  expect((await cli("audit hold")).out).toMatch(/token:environment +mark +hold +\d+ +done by hand/);
});

test("an approval can be listed and given", async () => {
  const run = await box.trigger("gate");
  await box.settle();
  const [, id] = /^(\S+) +gate +ask .*Ship it$/m.exec((await cli("approvals")).out)!;
  expect((await cli(`approvals approve ${id}`)).out).toBe("ask is approved.");
  expect((await box.finished(run.id)).state).toBe("succeeded");
});

test.each([
  ["rerun ingst", 'Did you mean "ingest"?'],
  ["rerun ingest 01/02", "Is 01/02 1 Feb or 2 Jan?"],
  ["rerun ingest yesterdy", '"yesterdy"'],
  ["rerun ingest 1 Jan", "signalbox backfill"],
  ["trigger greet cty=Lisbon", 'Did you mean "city"?'],
  ["trigger ingest yesterday", "signalbox backfill ingest 2027-02-01"],
  ["pause ingest --until soon", "is not a time"],
  ["mark ingest yesterday", "succeeded, failed, skipped"],
])("%s gets a helpful reply and changes nothing", async (line, message) => {
  const before = await box.runs();
  expect(await cli(line)).toMatchObject({ code: 1, out: "", err: expect.stringContaining(message) });
  expect(await box.runs()).toEqual(before);
});

test("a task's text cannot drive the terminal", async () => {
  await cli(["trigger", "greet", "city=\u001b[2J\u001b]0;title\u0007clear", "--wait"]);
  const { runs } = JSON.parse((await cli("runs greet --limit 1 --json")).out);
  expect((await cli(`logs ${runs[0].id}`)).out).toMatch(/\nhello clear$/);
});

test("diff names what changes, and the dependants, deadlines and owners that it touches", async () => {
  expect(await cli("diff --exit-code")).toMatchObject({ code: 0, out: "No changes." });
  const edit = (from: string, to: string) =>
    writeFiles(box.dir, { "pipelines/all.yml": files["pipelines/all.yml"].replace(from, to) });
  await edit("0 2 * * *", "0 4 * * *");
  const { code, out } = await cli("diff --exit-code");
  expect(code).toBe(2);
  expect(out).toContain('~ ingest (platform)\n    schedule.cron: "0 2 * * *" → "0 4 * * *"');
  expect(out).toMatch(/report +analytics +06:00 +ingest\n\nOwners to tell: U0ANA, U0OWNER/);
  await edit("team: platform", "team: core");
  expect(JSON.parse((await cli("diff --json")).out).touched).toEqual([]);
  await edit("after: [ingest]", "after: [ingst]");
  expect(await cli("diff")).toMatchObject({ code: 1, err: expect.stringContaining("all.yml") });
});

test("errors are JSON with --json, and a local server's token goes to no other address", async () => {
  const wrong = await cli("runs --json", { SIGNALBOX_API_TOKEN: "wrong" });
  expect(JSON.parse(wrong.out).error.code).toBe("unauthorized");
  await announceLocal(box.dir, { url: box.url, token: box.token });
  expect((await cli("pauses", { SIGNALBOX_URL: undefined, SIGNALBOX_API_TOKEN: undefined })).code).toBe(0);
  const elsewhere = await cli("pauses", {
    SIGNALBOX_URL: `${box.url}/other`,
    SIGNALBOX_API_TOKEN: undefined,
  });
  expect(elsewhere.err).toContain("Set SIGNALBOX_URL and SIGNALBOX_API_TOKEN");
});

test("the program lists its commands, and suggests one for a typo", async () => {
  const main = join(import.meta.dirname, "../../src/main.ts");
  const run = (...args: string[]) => execa("node", ["--import", "tsx", main, ...args], { reject: false });
  const [help, typo] = await Promise.all([run(), run("triger")]);
  for (const name of ["demo", "start", "doctor", "trigger", "rerun", "today", "why", "tokens"]) {
    expect(help.stdout).toMatch(new RegExp(`^  ${name} `, "m"));
  }
  expect(typo).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("Did you mean trigger?") });
});
