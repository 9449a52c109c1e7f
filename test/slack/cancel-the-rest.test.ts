import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { writeFiles } from "../support/signalbox.ts";
import { type TestPerson, textOf } from "../support/slack.ts";
import { startWithSlack } from "./platform.ts";

/** `<name>` feeds `<name>-export`, which feeds `<name>-mail`. The first fails while a file of its name exists. */
const chain = (name: string) => `
name: ${name}
schedule: "0 2 * * *"
start: 2027-03-05
tasks: { go: { script: "test ! -e ${name}" } }
---
name: ${name}-export
after: [${name}]
start: 2027-03-05
tasks: { go: { script: "true" } }
---
name: ${name}-mail
owners: [U0ANA]
after: [${name}-export]
start: 2027-03-05
tasks: { go: { script: "true" } }
`;

const platform = await startWithSlack({
  files: {
    "pipelines/all.yml": ["blocked", "freed", "shared", "noted", "half", "told", "twice"]
      .map(chain)
      .join("---"),
    blocked: "",
    freed: "",
  },
});
const { box, slack, admin } = platform;
const ops = slack.as("U0OPS");
afterAll(() => platform.stop());
await box.settle();
await writeFiles(box.dir, { blocked: null, freed: null });

const runOf = async (name: string) => (await box.runs(name))[0]!;
const hold = (target: string) => pause(box.services, SYSTEM, { kind: "pipeline", target });
async function letGo(target: string) {
  await resume(box.services, SYSTEM, { kind: "pipeline", target });
  await box.settle();
}
async function rerun(person: TestPerson, name: string, words = "downstream") {
  await person.click(await person.ask(`/rerun ${name} today ${words}`, /This reruns/), "Rerun");
  const progress = await slack.message("C0GENERAL", new RegExp(`(Rerun of |\\*)${name}\\*? \\(`));
  await box.settle();
  return progress;
}

test("blocked runs that a rerun only took along stay blocked, and carry on after a later one", async () => {
  await hold("blocked");
  const progress = await rerun(admin, "blocked");
  await admin.click(progress, "Cancel the rest");
  await admin.reply(/cancelled 3 runs/);
  await letGo("blocked");
  expect(await runOf("blocked-export")).toMatchObject({ state: "blocked", held: false });
  await expect.poll(() => textOf(progress)).toMatch(/blocked-mail.*stays blocked/);
  await rerun(ops, "blocked", "");
  await expect.poll(async () => (await runOf("blocked-mail")).state).toBe("succeeded");
});

test("a blocked run that the rerun has freed meanwhile is held, and its message can release it", async () => {
  await hold("freed-export");
  const progress = await rerun(admin, "freed");
  await admin.click(progress, "Cancel the rest");
  await admin.reply(/cancelled 2 runs.*They had not begun, and stay as they were/);
  await letGo("freed-export");
  expect(await runOf("freed-export")).toMatchObject({ state: "blocked", held: true });
  await ops.click(await slack.message("C0GENERAL", /freed-export.*\[Release/s), "Release");
  await expect.poll(async () => (await runOf("freed-mail")).state).toBe("succeeded");
});

test("cancelling a rerun spares the runs that somebody else's rerun was waiting for", async () => {
  await hold("shared-mail");
  const first = await rerun(admin, "shared");
  await hold("shared-export");
  await ops.click(await rerun(ops, "shared-export"), "Cancel the rest");
  await ops.reply(/cancelled 2 runs/);
  await slack.message("C0GENERAL", /Rerun of shared-export.*cancelled/);
  await ops.click(await ops.ask("/rerun shared-export today downstream", /This reruns/), "Rerun");
  await slack.message("C0GENERAL", /Rerun of shared-export.*Cancel the rest/s);
  await ops.ask("/pipelines cancel shared-export", /cancelled the rerun/);
  await letGo("shared-mail");
  expect(await runOf("shared-mail")).toMatchObject({ state: "succeeded", generation: 2, stale: false });
  await expect.poll(() => textOf(first)).toContain("3 of 3 succeeded");
});

test("a cancelled rerun's message names what it has really left stale", async () => {
  await hold("noted");
  const untouched = await rerun(admin, "noted", "except noted-mail");
  expect(textOf(untouched)).toContain("Left stale: noted-mail");
  await admin.click(untouched, "Cancel the rest");
  await slack.message("C0GENERAL", /Rerun of noted.*cancelled/);
  expect(textOf(untouched)).not.toContain("stale");
  await letGo("noted");

  await hold("noted-export");
  await admin.click(await admin.ask("/rerun noted today downstream", /This reruns/), "Rerun");
  const begun = await slack.message("C0GENERAL", /Rerun of noted.*1 of 3 done/);
  await admin.click(begun, "Cancel the rest");
  await slack.message("C0GENERAL", /Left stale: noted-export and noted-mail/);
});

test("a preview with downstream is renewed if somebody has rerun only its first run meanwhile", async () => {
  const mine = await admin.ask("/rerun half today downstream", /This reruns/);
  await rerun(ops, "half", "");
  await admin.click(mine, "Rerun");
  await admin.click(await admin.reply(/rerun it since.*3 runs/s), "Rerun");
  await expect.poll(() => runOf("half-mail")).toMatchObject({ state: "succeeded", generation: 2 });
});

test("owners hear that their work is stale once the rerun has begun, since until then it can be called off", async () => {
  const notices = () => slack.messages("U0ANA").filter((one) => /stale.*told-mail/s.test(textOf(one)));
  await hold("told");
  await rerun(admin, "told", "");
  await box.advance(60_000);
  await box.settle();
  expect(notices()).toEqual([]);
  await letGo("told");
  await box.advance(60_000);
  await expect.poll(notices).toHaveLength(1);
});

test("the message of a rerun that was called off does not follow the next one", async () => {
  await hold("twice");
  const first = await rerun(admin, "twice", "");
  await admin.click(first, "Cancel");
  const before = textOf(await slack.message("C0GENERAL", /rerun of \*twice\*.*before it began/));
  await rerun(ops, "twice", "");
  await slack.message("C0GENERAL", /twice.*queued.*Rerun by <@U0OPS>/s);
  await box.advance(60_000);
  await box.settle();
  expect(textOf(first)).toBe(before);
});
