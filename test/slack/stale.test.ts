import { afterAll, beforeAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { mark } from "../../src/operations/runs/change-run.ts";
import { runCli } from "../support/cli.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { DATA_PLATFORM, type Platform, startWithSlack } from "./platform.ts";

let p: Platform;
const noticesTo = (user: string) =>
  p.slack.messages(user).filter((message) => /Your work is stale/.test(textOf(message)));
const staleNow = async () =>
  (await p.box.runs())
    .filter(({ stale }) => stale)
    .map(({ pipeline, date }) => `${pipeline} ${date.slice(8)}`)
    .sort();

async function rerun(user: string, words: string) {
  const person = p.slack.as(user);
  await person.click(await person.ask(`/rerun ${words}`), "Rerun");
  await person.reply(/Rerun by/);
  await p.box.settle();
}

beforeAll(async () => {
  p = await startWithSlack({ files: { "pipelines/platform.yml": DATA_PLATFORM } });
  await p.box.settle();
});
afterAll(() => p.stop());

test("the owners of what a rerun leaves stale are told once, with a button", async () => {
  await rerun("U0OWNER", "ingest 4 Mar");
  for (const [owner, pipeline] of [
    ["U0ONCALL", "model"],
    ["U0ANA", "report"],
    ["U0MEMBER", "export"],
  ] as const) {
    const notice = await p.slack.message(owner, /Your work is stale/);
    expect(textOf(notice)).toMatch(new RegExp(`U0OWNER.* reran \\*ingest\\*.*${pipeline}\\* · 4 Mar`, "s"));
    expect(buttonsOf(notice)).toEqual(["Rerun stale"]);
  }
  await p.box.restart();
  await p.box.settle();
  expect(noticesTo("U0ANA")).toHaveLength(1);
});

test("the list, the API and the command line agree, and a person sees only buttons that they may use", async () => {
  const list = await p.slack.as("U0ANA").ask("/pipelines stale");
  expect(textOf(list)).toContain("4 runs are stale");
  expect(buttonsOf(list)).toEqual(["Rerun"]);
  expect(textOf(await p.admin.ask("/pipelines stale team:ml"))).toContain("1 run is stale");
  expect(textOf(await p.admin.ask("/pipelines stale ingest"))).toContain("Nothing is stale");

  const response = await fetch(`${p.box.url}/v1/stale?team=ml`, {
    headers: { authorization: `Bearer ${p.box.token}` },
  });
  expect(await response.json()).toEqual({
    stale: [{ pipeline: "model", runs: 1, from: "2027-03-04", to: "2027-03-04", partitions: [] }],
  });
  const { out } = await runCli({ SIGNALBOX_URL: p.box.url, SIGNALBOX_API_TOKEN: p.box.token }, "stale");
  expect(out).toMatch(/4 runs are stale.*model +1 +2027-03-04/s);
});

test("Home, the board and the digest show stale work with one button", async () => {
  const home = await p.slack.as("U0ANA").openHome(/1 run is stale\* in report/);
  expect(textOf(home)).not.toContain("Nothing needs you");
  expect(buttonsOf(home)).toContain("Rerun stale");
  for (const line of ["/pipelines today", "/pipelines digest"]) {
    const answer = await p.admin.ask(line, /4 runs are stale/);
    expect(buttonsOf(answer)).toContain("Rerun stale");
    expect(textOf(answer)).not.toContain("All clear");
  }
  expect(textOf(await p.admin.ask("/pipelines today team:data"))).not.toContain("stale");
});

test("mending a run that read a stale one starts above it, and says who can if you cannot", async () => {
  const analyst = p.slack.as("U0ANA");
  await analyst.click(noticesTo("U0ANA")[0]!, "Rerun stale");
  await analyst.reply(/can change model. Ask <!subteam\^S0ONCALL>/);

  const board = await p.admin.ask("/pipelines today");
  await p.admin.click(board, "Rerun stale");
  await p.admin.click(await p.admin.reply(/This reruns \*4 runs/), "Rerun");
  await p.admin.reply(/Rerun by/);
  await p.box.settle();
  expect(await staleNow()).toEqual([]);
  await p.admin.click(board, "Rerun stale");
  await p.admin.reply(/None of that is stale any more/);
});

test("an owner who is asked about it, or has muted it, gets no notice", async () => {
  await p.slack.as("U0ANA").ask("/pipelines mute report 1h");
  await rerun("U0ADMIN", "model 3 Mar downstream except report");
  await p.slack.message("U0MEMBER", /Should \*export/);
  expect(await staleNow()).toEqual(["archive 03", "export 03", "report 03"]);
  expect([noticesTo("U0ANA").length, noticesTo("U0MEMBER").length]).toEqual([1, 1]);
});

test("work that goes stale with no rerun is told of too, but once a day", async () => {
  const [third, fourth] = await p.box.runs("ingest");
  for (const run of [third!, fourth!]) {
    await mark(p.box.services, SYSTEM, { runId: run.id, state: "skipped" });
    await p.box.settle();
  }
  await p.slack.message("U0ONCALL", /What it read changed.*model\* · 3 Mar/s);
  expect(await staleNow()).toContain("model 04");
  expect(noticesTo("U0ONCALL")).toHaveLength(2);
});
