import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { backfill } from "../../src/operations/reruns/rerun.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { apiOf } from "../support/api.ts";
import { runCli } from "../support/cli.ts";
import { writeFiles } from "../support/signalbox.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { startWithSlack } from "./platform.ts";

/** `<name>` feeds `<name>-export`, which feeds `<name>-mail`. The first fails while a file of its name exists. */
const chain = (name: string, more = "") => `
name: ${name}
schedule: "0 2 * * *"
start: 2027-03-03
${more}
tasks: { go: { pool: ${name}, script: "test ! -e ${name}" } }
---
name: ${name}-export
after: [${name}]
start: 2027-03-03
tasks: { go: { script: "true" } }
---
name: ${name}-mail
after: [${name}-export]
start: 2027-03-03
tasks: { go: { script: "true" } }
`;
const NAMES = ["keys", "held", "fill", "undo", "pooled", "done", "mend"];
const OTHERS = `
name: hourly
schedule: "0 * * * *"
start: 2027-03-05
tasks: { go: { script: "test ! -e hourly" } }
---
name: regional
schedule: "0 7 * * *"
partitions: region
tasks: { go: { script: "test ! -e regional" } }
---
name: once
tasks: { go: { script: "test ! -e once" } }
---
name: follower
after: [once]
tasks: { go: { script: "true" } }
`;

const platform = await startWithSlack({
  files: {
    "signalbox.yml": `admins: [U0ADMIN]\noperators: [S0OPS]\nchannels: { alerts: C0ALERTS }\npools: { ${NAMES.map((name) => `${name}: 4`).join()} }`,
    "pipelines/all.yml": [...NAMES.map((name) => chain(name, "maxActiveRuns: 4")), OTHERS].join("---"),
    held: "",
    mend: "",
    once: "",
  },
});
const { box, slack, admin } = platform;
afterAll(() => platform.stop());
await box.settle();
const ops = slack.as("U0OPS");
const api = apiOf(box);
const cli = (line: string) =>
  runCli({ SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token, SIGNALBOX_DIR: box.dir, TZ: "UTC" }, line);
const on = async (pipeline: string, day: number) =>
  (await box.runs(pipeline)).find((run) => run.date === `2027-03-0${day}`)!;
const pipeline = (target: string) => ({ kind: "pipeline" as const, target });
const history = async (name: string) =>
  Promise.all(
    [
      ...(await box.runs(name)),
      ...(await box.runs(`${name}-export`)),
      ...(await box.runs(`${name}-mail`)),
    ].map(async ({ id, state, generation, stale, startedAt, finishedAt, origin, startedBy }) => {
      const { state: task, attempts, error } = (await box.tasks(id)).go!;
      return {
        id,
        state,
        generation,
        stale,
        startedAt,
        finishedAt,
        origin,
        startedBy,
        task,
        attempts,
        error,
      };
    }),
  );

test("a different request under a used idempotency key is refused, and the same one is repeated", async () => {
  const [a, b] = [await on("keys", 3), await on("keys", 4)];
  const key = { idempotencyKey: "nightly" };
  expect((await api("POST", `/v1/runs/${a.id}/rerun`, key)).body.repeated).toBe(false);
  await box.settle();
  expect((await api("POST", `/v1/runs/${a.id}/rerun`, key)).body.repeated).toBe(true);
  for (const [path, body] of [
    [`/v1/runs/${b.id}/rerun`, {}],
    [`/v1/runs/${a.id}/rerun`, { downstream: true }],
    ["/v1/pipelines/keys/backfill", { from: "2027-03-03", to: "2027-03-03" }],
  ] as const)
    expect((await api("POST", path, { ...body, ...key })).status).toBe(409);
  expect((await on("keys", 4)).generation).toBe(1);
});

test("a blocked run that is left out is held, through other people's reruns, until it is released", async () => {
  await writeFiles(box.dir, { held: null });
  await admin.ask("/rerun held 3 Mar", /carry on.*held-export · 3 Mar.*held-mail · 3 Mar/s);
  const preview = await admin.ask("/rerun held 3 Mar downstream except held-export", /This reruns/);
  expect(textOf(preview)).toMatch(/1 run\*.*held until someone releases.*held-export · 3 Mar · left out/s);
  await admin.click(preview, "Rerun");
  const progress = await slack.message("C0GENERAL", /\*held\*.* · succeeded.*held-export/s);
  await ops.click(await ops.ask("/rerun held 3 Mar downstream", /held already/), "Rerun");
  await expect.poll(async () => (await on("held", 3)).generation).toBe(3);
  await box.settle();
  expect(await on("held-export", 3)).toMatchObject({ state: "blocked", startedAt: null });
  await admin.ask("/pipelines why held-mail 3 Mar", /left out of a rerun.*\[Release/s);

  await admin.click(await admin.ask("/pipelines show held-export 3 Mar", /left out of a rerun/), "Release");
  await expect.poll(async () => (await on("held-mail", 3)).state).toBe("succeeded");
  expect(buttonsOf(progress)).not.toContain("Cancel");
  expect((await on("held-export", 3)).generation).toBe(1);
});

test("the command line holds what it leaves out too, and a rerun of that run releases it", async () => {
  expect((await cli("rerun held 4 Mar except held-export --wait")).out).toContain("Held: held-export");
  await box.settle();
  expect((await on("held-export", 4)).state).toBe("blocked");
  expect((await cli("rerun held-export 4 Mar --wait")).code).toBe(0);
});

test("what follows an ad hoc run is named in the preview, and is held if it is left out", async () => {
  const { id } = await box.finished((await box.trigger("once")).id);
  await writeFiles(box.dir, { once: null });
  await admin.ask("/rerun once", /carry on.*follower/s);
  await api("POST", `/v1/runs/${id}/rerun`, { downstream: true, exclude: ["follower"] });
  await box.settle();
  expect(await box.runs("follower")).toMatchObject([{ state: "blocked", held: true }]);
});

test("a preview that no longer says what would run is renewed, and starts nothing", async () => {
  const range = "/pipelines backfill fill 1 Mar to 2 Mar";
  const [mine, theirs] = [await admin.ask(range, /This backfills/), await ops.ask(range, /This backfills/)];
  await admin.click(mine, "Backfill");
  await slack.message("C0GENERAL", /Backfill of fill.*2 of 2 succeeded/s);
  await ops.click(theirs, "Backfill");
  await ops.reply(/changed since.*nothing was started.*succeeded already.*fill · 1 Mar to 2 Mar/is);
  expect((await on("fill", 1)).generation).toBe(1);

  const alone = await admin.ask("/rerun fill 1 Mar downstream", /1 run/);
  await backfill(box.services, SYSTEM, { pipeline: "fill-export", from: "2027-03-01", to: "2027-03-01" });
  await box.settle();
  await admin.click(alone, "Rerun");
  await admin.click(await admin.reply(/changed since.*2 runs/s), "Rerun");
  await expect.poll(async () => (await on("fill-export", 1)).generation).toBe(2);
  await box.settle();
});

test("a dry run gives a token, with which only that plan runs", async () => {
  const token = async () => /--preview (\w+)/.exec((await cli("rerun fill 2 Mar --dry-run")).out)![1];
  const old = await token();
  expect((await cli(`rerun fill 2 Mar --preview ${old} --wait`)).code).toBe(0);
  expect((await cli(`rerun fill 2 Mar --preview ${old}`)).err).toMatch(/changed since/);
  expect((await on("fill", 2)).generation).toBe(2);
});

test.each([
  ["undo", pipeline("undo")],
  ["pooled", { kind: "pool" as const, target: "pooled" }],
])(
  "cancelling the backfill of %s leaves as they were the runs that had not restarted",
  async (name, target) => {
    const before = await history(name);
    await pause(box.services, SYSTEM, { ...target, why: "new disks" });
    const words = `${name} 3 Mar to 5 Mar downstream except ${name}-mail`;
    const preview = await admin.ask(`/pipelines backfill ${words}`, /This backfills/);
    await admin.click(preview, "Backfill");
    const progress = await slack.message("C0GENERAL", new RegExp(`Backfill of ${name}`));
    await admin.click(progress, "Cancel the rest");
    await admin.reply(/cancelled 6 runs/);
    await resume(box.services, SYSTEM, target);
    await box.settle();
    expect(await history(name)).toEqual(before);
    await expect.poll(() => textOf(progress)).toMatch(/cancelled.*stays succeeded/s);
  },
);

test("cancelling a rerun that has not begun calls off its dependants, and a failure keeps its one incident", async () => {
  const incidents = () =>
    box.services.db.query("select id, resolved_at from incidents where pipeline = 'mend'");
  const before = [await history("undo"), await history("mend"), await incidents()];
  for (const name of ["undo", "mend"]) {
    await pause(box.services, SYSTEM, pipeline(name));
    const { id } = await on(name, 3);
    await api("POST", `/v1/runs/${id}/rerun`, { downstream: true });
    await box.settle();
    await cancel(box.services, SYSTEM, { runId: id });
    await resume(box.services, SYSTEM, pipeline(name));
    await box.settle();
  }
  expect([await history("undo"), await history("mend"), await incidents()]).toEqual(before);
});

test("the preview, the progress message and show name a pause that is in the way", async () => {
  await pause(box.services, SYSTEM, { ...pipeline("keys*"), why: "new disks" });
  const preview = await admin.ask("/rerun keys 5 Mar", /This reruns/);
  expect(textOf(preview)).toMatch(/keys\*.* is paused until someone resumes it: new disks/);
  expect(textOf(preview)).not.toContain("about");
  await admin.click(preview, "Rerun");
  await slack.message("C0GENERAL", /\*keys\* \(5 Mar\) · queued\n.*paused.*new disks/s);
  await admin.ask("/pipelines show keys 5 Mar", /paused.*new disks/);
  expect((await cli("rerun keys 4 Mar --dry-run")).out).toMatch(/keys\* is paused.*new disks/);
  await resume(box.services, SYSTEM, pipeline("keys*"));
  await box.settle();
});

test("a finished backfill's message stays as it was when someone reruns one of its dates", async () => {
  await admin.click(await admin.ask("/pipelines backfill done 3 Mar to 4 Mar", /This backfills/), "Backfill");
  const progress = await slack.message("C0GENERAL", /Backfill of done.*2 of 2 succeeded/s);
  const before = textOf(progress);
  await box.advance(5 * 60_000);
  await ops.click(await ops.ask("/rerun done 3 Mar", /This reruns/), "Rerun");
  await slack.message("C0GENERAL", /\*done\* \(3 Mar\) · succeeded/);
  await box.settle();
  expect(textOf(progress)).toBe(before);
  expect(slack.thread(progress)).toEqual([]);
});

test("with no date, today's failure is found behind a long backfill, and every failed partition is rerun", async () => {
  for (const key of ["eu", "us", "asia"]) await putPartition(box.services, SYSTEM, { set: "region", key });
  await writeFiles(box.dir, { hourly: "", regional: "" });
  await box.moveTo("2027-03-05T07:00:00Z");
  await box.settle();
  await pause(box.services, SYSTEM, pipeline("hourly"));
  await backfill(box.services, SYSTEM, { pipeline: "hourly", from: "2026-11-01", to: "2026-11-09" });
  await admin.ask("/pipelines why hourly", /\*hourly\* \(5 Mar 07:00.*failed/);
  await admin.ask("/rerun regional", /3 runs/);
  expect((await cli("rerun regional --dry-run")).out).toContain("This would run 3 runs");
  expect((await cli("why regional")).code).toBe(0);
});
