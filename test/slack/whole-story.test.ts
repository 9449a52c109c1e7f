import { afterAll, beforeAll, expect, test } from "vitest";
import { nearest } from "../../src/model/text/suggest.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { DATA_PLATFORM, type Platform, startWithSlack } from "./platform.ts";

const MORE = `
name: survey
owners: [U0GUEST]
params: { city: { type: string } }
tasks: { wait: { event: never } }
---
name: evening
schedule: "0 22 * * *"
start: 2027-03-03
tasks:
  print: { script: 'for n in $(seq 101); do printf "line %s %0130d\\\\n" $n 0; done' }
`;

let p: Platform;
const lastAudit = async () =>
  (await p.box.services.db.query("select action, why from audit order by id desc limit 1"))[0];

beforeAll(async () => {
  p = await startWithSlack({
    files: { "pipelines/platform.yml": DATA_PLATFORM, "pipelines/more.yml": MORE },
  });
  await p.box.settle();
});
afterAll(() => p.stop());

test("a guest who owns a pipeline may look and change it, and nothing else", async () => {
  const guest = p.slack.as("U0GUEST");
  await guest.ask("/pipelines show ingest", /succeeded/);
  await guest.ask("/rerun ingest", /Only its owners/);
  await guest.ask("/trigger survey city=Oslo", /Started by/);
  await p.slack.as("U0OUTSIDER").ask("/pipelines show ingest", /Guests and members of other/);
});

test("runs started by hand are told apart by time, person and parameters, and Which one? keeps the reason", async () => {
  await p.box.trigger("survey", { params: { city: "Oslo" } });
  await p.box.advance(5 * 60_000);
  await p.admin.ask("/trigger survey city=Bergen", /Started by/);
  await p.box.settle();
  const question = await p.admin.ask("/pipelines cancel survey because it is a duplicate", /Which one/);
  expect(textOf(question)).toMatch(/06:05.*U0ADMIN.*city=Bergen/);
  await p.admin.click(question, "Cancel");
  await p.admin.reply(/cancelled.*it is a duplicate/);
  expect(await lastAudit()).toEqual({ action: "cancel", why: "it is a duplicate" });
});

test("the form to cancel keeps the reason, and offers only runs under way", async () => {
  await p.box.settle();
  await p.admin.ask(`/pipelines mark survey failed`, /marked/);
  await p.admin.ask("/trigger survey city=Tromsø", /Started by/);
  await p.box.settle();
  await p.admin.command("/pipelines cancel because the feed is down");
  await p.admin.choose(await p.admin.modal(), "Pipeline", "survey");
  const form = await p.admin.modal((view) => JSON.stringify(view.blocks).includes("run:survey"));
  const offered = await p.admin.search(form, "Run", "");
  expect(offered.map(({ text }) => text.text).join()).not.toMatch(/failed|cancelled/);
  expect(JSON.stringify(offered)).toMatch(/ops-admin.*city=Tromsø/);
  expect(await p.admin.submit(form)).toEqual({});
  expect(await lastAudit()).toEqual({ action: "cancel", why: "the feed is down" });
});

test.each([
  ["/pipelines mark ingest 3 Mar because checked by hand", { "Mark as": "succeeded" }, "mark"],
  ["/trigger greet because checked by hand", { City: "Oslo" }, "trigger"],
  ["/pipelines pause because checked by hand", { target: "hold" }, "pause"],
])("%s keeps its reason through the form", async (line, values, action) => {
  await p.admin.command(line);
  await p.admin.submit(await p.admin.modal((view) => Boolean(view.submit)), values);
  expect(await lastAudit()).toEqual({ action, why: "checked by hand" });
});

test.each([
  ["/rerun because checked by hand", {}, "rerun"],
  [
    "/pipelines backfill because checked by hand",
    { "First date": "2027-03-03", "Last date": "2027-03-04" },
    "backfill",
  ],
])("%s keeps its reason through the form and the preview", async (line, values, action) => {
  await p.admin.command(line);
  await p.admin.choose(await p.admin.modal(), "Pipeline", "evening");
  await p.admin.submit(await p.admin.modal((view) => view.private_metadata!.includes("evening")), values);
  await p.admin.submit(await p.admin.modal((view) => view.callback_id === "rerun.confirm"));
  expect(await lastAudit()).toEqual({ action, why: "checked by hand" });
  await p.box.settle();
});

test("audit rows give the run's date, the mark's state, the pause's window and the team's pause", async () => {
  await p.admin.ask("/pipelines pause team:data for 2h because of an upgrade", /paused/i);
  const rows = textOf(await p.admin.ask("/pipelines audit ingest"));
  expect(rows).toMatch(/marked \*ingest\* \(3 Mar\) as ✅ succeeded/);
  expect(rows).toMatch(/paused \*team:data\* until .*of an upgrade/);
  expect(textOf(await p.admin.ask("/pipelines audit evening"))).toMatch(
    /backfilled \*evening\* \(3 Mar to 4 Mar\)/,
  );
  expect(textOf(await p.admin.ask("/pipelines audit model"))).not.toContain("team:data");
  await p.admin.ask("/pipelines resume team:data", /resumed/i);
});

test("a log says how many lines it really shows, and they are its last", async () => {
  const text = textOf(await p.admin.ask("/pipelines logs evening 4 Mar"));
  const shown = [...text.matchAll(/line (\d+) /g)].map((match) => Number(match[1]));
  expect(text).toContain(`The last ${shown.length} of 101 lines`);
  expect(shown).toEqual(shown.map((_, index) => 102 - shown.length + index));
});

test("last night is the run of that night, before or after midnight", async () => {
  expect(textOf(await p.admin.ask("/pipelines show evening last night"))).toContain("(4 Mar)");
  expect(textOf(await p.admin.ask("/pipelines show ingest last night"))).toContain("(5 Mar)");
});

test("a report covers the last 30 days, against the 30 before", async () => {
  const report = await p.admin.ask("/pipelines report last 30 days");
  expect(textOf(report)).toContain("📊 3 Feb to 4 Mar");
  await p.admin.click(report, buttonsOf(report)[0]!);
  await p.admin.reply("📊 4 Jan to 2 Feb");
  await p.admin.ask("/pipelines report last 900 days", /at most 366 days/);
});

test("history does not repeat a state in its note, and puts notes beside the state", async () => {
  await p.admin.ask("/pipelines cancel evening 5 Mar", /cancelled/);
  await p.box.moveTo("2027-03-05T23:00:00Z");
  const history = await p.admin.ask("/pipelines history evening");
  expect(textOf(history)).not.toMatch(/cancelled.*Cancelled|\.,|takes 0 s/s);
  const { rows } = history.blocks.find(({ type }) => type === "table") as any;
  expect(rows[0].map(({ text }) => text)).toEqual(["Run", "State", "Took"]);
  expect(JSON.stringify(rows.at(-1)[1])).toContain("rerun");
});

test("a preview of very quick work gives no estimate of 0 s", async () => {
  expect(textOf(await p.admin.ask("/rerun ingest 4 Mar"))).not.toMatch(/about 0(\.\d)? s/);
});

test("a suggestion is a likely slip, never another word", () => {
  const known = ["sla", "logs", "show", "ingest", "mark"];
  expect(["slack", "stop", "park it"].map((typed) => nearest(typed, known))).toEqual(
    Array(3).fill(undefined),
  );
  expect(["sal", "lgos", "ingets", "inges", "gest"].map((typed) => nearest(typed, known))).toEqual([
    "sla",
    "logs",
    "ingest",
    "ingest",
    "ingest",
  ]);
});
