import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { postEvent } from "../../src/operations/runs/trigger.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { start } from "../scheduling/world.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const pipelines = [
  pipeline({ name: "landed", period: "day" }, { wait: { event: "export-landed" } }),
  pipeline({ name: "model", after: ["landed"] }, ({ task }) => void task("build", async () => {})),
  pipeline({ name: "import", on: ["file"], params: { path: { type: "string" } } }, ({ task }) => {
    task("read", async ({ params }) => ({ rows: params.path.length }));
  }),
  pipeline({ name: "notify", after: ["import"] }, ({ task }) => {
    task("tell", async ({ parent }) => [parent.params.path, parent.tasks.read.output.rows]);
  }),
  pipeline({ name: "handshake" }, { wait: { event: "reply" } }),
];

let box;
beforeAll(async () => {
  box = await startTestSignalbox({ pipelines, now: "2027-02-01T00:00:00Z" });
});
afterAll(() => box.stop());

async function post(event) {
  const result = await postEvent(box.services, SYSTEM, { ...event, at: event.at && new Date(event.at) });
  await box.settle();
  return result;
}
const onDate = async (name, date) => (await box.runs(name)).find((run) => run.date === date);

test("an event's own time picks the period, whether it comes early, late or twice", async () => {
  await post({ name: "export-landed", id: "b", at: "2027-02-02T05:00:00Z", payload: { rows: 2 } });
  expect((await onDate("landed", "2027-02-01")).state).toBe("running");
  await box.liveUntil("2027-02-02T00:00:00Z");
  expect((await onDate("model", "2027-02-01")).state).toBe("waiting");
  expect((await onDate("model", "2027-02-02")).state).toBe("succeeded");

  await post({ name: "export-landed", id: "a", at: "2027-02-01T23:00:00Z" });
  expect((await post({ name: "export-landed", id: "a", at: "2027-02-01T23:00:00Z" })).duplicate).toBe(true);
  expect(await onDate("model", "2027-02-01")).toMatchObject({ state: "succeeded", stale: false });
  expect((await onDate("model", "2027-02-02")).state).toBe("succeeded");
  expect((await box.tasks((await onDate("landed", "2027-02-02")).id)).wait.output).toEqual({ rows: 2 });
});

test("a newer event makes dependants stale, and a rerun takes only an event it has not used", async () => {
  await post({ name: "export-landed", id: "a2", at: "2027-02-01T23:00:00Z" });
  expect((await onDate("model", "2027-02-01")).stale).toBe(true);
  expect((await onDate("model", "2027-02-02")).stale).toBe(false);

  const { id } = await onDate("landed", "2027-02-01");
  await rerun(box.services, SYSTEM, { runIds: [id], downstream: true });
  await box.settle();
  expect(await onDate("model", "2027-02-01")).toMatchObject({
    state: "succeeded",
    stale: false,
    generation: 2,
  });
  await rerun(box.services, SYSTEM, { runIds: [id] });
  await box.settle();
  expect((await box.run(id)).state).toBe("running");
  await post({ name: "export-landed", id: "a3", at: "2027-02-01T01:00:00Z", status: "failed" });
  expect((await box.run(id)).reason).toBe('wait failed: The event "export-landed" (a3) reported a failure.');
});

test("each event starts one run, whose follower reads its parameters and outputs", async () => {
  for (const id of ["1", "1"]) await post({ name: "file", id, payload: { path: "a.csv", ignored: true } });
  const followers = await box.runs("notify");
  expect(followers).toHaveLength(1);
  expect((await box.tasks(followers[0].id)).tell.output).toEqual(["a.csv", 5]);

  await rerun(box.services, SYSTEM, { runIds: [(await box.runs("import"))[0].id], downstream: true });
  await box.settle();
  expect(await box.runs("notify")).toMatchObject([{ state: "succeeded", generation: 2 }]);
});

test("an event that lacks a parameter makes a failed run that says so", async () => {
  const { runs } = await post({ name: "file", id: "2" });
  expect(runs).toMatchObject([{ state: "failed", reason: expect.stringMatching(/could not start.*path/) }]);
});

test("ad hoc runs take one event each", async () => {
  await post({ name: "reply", id: "early", payload: 1 });
  for (let index = 0; index < 3; index++) await box.trigger("handshake");
  await post({ name: "reply", id: "late", payload: 2 });
  expect((await box.runs("handshake")).map((run) => run.state).sort()).toEqual([
    "running",
    "succeeded",
    "succeeded",
  ]);
});

test("an event checks only the runs of its own period, and still outdates one whose tasks were pruned", async () => {
  await box.liveUntil("2027-02-04T00:00:00Z");
  const turnOf = async (date) => (await box.tasks((await onDate("landed", date)).id)).wait.turn;
  const before = await turnOf("2027-02-04");
  await post({ name: "export-landed", id: "c", at: "2027-02-03T05:00:00Z" });
  expect(await turnOf("2027-02-04")).toBe(before);
  expect(await onDate("model", "2027-02-03")).toMatchObject({ state: "succeeded", stale: false });

  await box.services.db.query("delete from tasks where run_id = $1", [
    (await onDate("landed", "2027-02-03")).id,
  ]);
  await post({ name: "export-landed", id: "c2", at: "2027-02-03T06:00:00Z" });
  expect((await onDate("model", "2027-02-03")).stale).toBe(true);
});

test("an event that one pipeline cannot take still reaches the others, and the reply names that one", async () => {
  const tasks = { work: { script: "true" } };
  const own = await start({
    pipelines: [
      pipeline({ name: "per-region", on: ["drop"], partitions: "region" }, tasks),
      pipeline({ name: "archive", on: ["drop"] }, tasks),
    ],
  });
  const reply = await apiOf(own)("POST", "/v1/events", { name: "drop", id: "1", partition: "mars" });
  expect(reply).toMatchObject({
    status: 200,
    body: {
      runs: [{ pipeline: "archive" }],
      notStarted: [{ pipeline: "per-region", reason: 'It has no active region "mars".' }],
    },
  });
  const forAll = await apiOf(own)("POST", "/v1/events", { name: "drop", id: "2" });
  expect(forAll.body.notStarted).toEqual([{ pipeline: "per-region", reason: "It has no active region." }]);
});

test("a scheduled pipeline that is triggered by hand has the current slot's dates, and still takes events in order", async () => {
  const env = { DATES: "{{ slot }} {{ period.date }} {{ previous.date }}" };
  const script = 'echo "\\"$DATES [$SIGNALBOX_SLOT]\\"" > "$SIGNALBOX_OUTPUT"';
  const tasks = { dates: { script, env }, wait: { event: "late" } };
  const own = await start({
    now: "2027-02-03T12:00Z",
    pipelines: [pipeline({ name: "daily", schedule: "0 2 * * *" }, tasks)],
  });
  await postEvent(own.services, SYSTEM, { name: "late", id: "1", at: new Date("2027-01-01") });
  const { id } = await own.trigger("daily");
  expect((await own.finished(id)).state).toBe("succeeded");
  expect((await own.tasks(id)).dates.output).toBe("2027-02-03T02:00:00.000Z 2027-02-03 2027-02-02 []");
});
