import { afterAll, beforeAll, expect, test } from "vitest";
import { buttonsOf, textOf } from "../support/slack.ts";
import { type Platform, startWithSlack } from "./platform.ts";

const daily = (name: string, more: string) => `name: ${name}\nstart: 2027-03-05\n${more}`;
const WORKS = 'tasks: { work: { script: "true" } }';
const PIPELINES = [
  daily("rides", `schedule: "0 1 * * *"\n${WORKS}`),
  daily("fares", `schedule: "0 1 * * *"\ntasks: { load: { script: "echo no fares >&2; exit 1" } }`),
  daily("joined", `after: [rides, fares]\n${WORKS}`),
  daily("summary", `after: [joined]\n${WORKS}`),
];

let p: Platform;
beforeAll(async () => {
  p = await startWithSlack({
    now: "2027-03-05T00:30:00Z",
    files: { "pipelines/all.yml": PIPELINES.join("\n---\n") },
  });
  await p.box.liveUntil("2027-03-05T03:00:00Z");
});
afterAll(() => p.stop());

test("today's board gives one row to all that one failure blocks", async () => {
  const board = await p.admin.ask("/pipelines today");
  expect(textOf(board)).toMatch(/\*joined and summary\* are blocked\nfares \(5 Mar\) failed/);
  expect(buttonsOf(board).filter((label) => label === "Why?")).toHaveLength(1);
});

test("a rerun that another failure would block says so first, and its progress leads to the cause", async () => {
  const preview = await p.admin.ask("/rerun rides today downstream");
  expect(textOf(preview)).toContain("will stay blocked until you also mend *fares (5 Mar)*");
  await p.admin.click(preview, "Rerun");
  const progress = await p.slack.message("C0GENERAL", /blocked · 1 of 3 succeeded/);
  expect(textOf(progress).match(/fares \(5 Mar\) failed/g)).toHaveLength(1);
  await p.admin.click(progress, "Why?");
  expect(buttonsOf(await p.admin.reply(/no fares/))).toContain("Rerun");
});

test("a rerun of the failure itself carries no such warning", async () => {
  const preview = await p.admin.ask("/rerun fares today downstream", /This reruns/);
  expect(textOf(preview)).not.toContain("blocked");
});

test("a mistyped name gets a button that repeats the command with the right one", async () => {
  await p.admin.click(await p.admin.ask("/rerun Ridse today downstream", /Did you mean/), "Use rides");
  await p.admin.reply(/This reruns \*3 runs/);
  await p.admin.click(await p.admin.ask("/pipelines histroy rides", /Did you mean/), "Use history");
  await p.admin.reply(/last 1 run/);
});

test("a mistyped command with parameters gets no button, since they may be secret", async () => {
  expect(buttonsOf(await p.admin.ask("/trigger ridse token=hunter2", /Did you mean/))).toEqual([]);
});
