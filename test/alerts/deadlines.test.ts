import { expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { HOUR } from "../../src/model/clock.ts";
import { backfill } from "../../src/operations/reruns/rerun.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { today } from "../../src/operations/reports/daily.ts";
import { startHub } from "./hub.ts";

const berlin = (description: string) => `
name: ingest
schedule: "0 2 * * *"
timezone: Europe/Berlin
tasks: { load: { event: never } }
---
name: report
description: ${description}
after: [ingest]
sla: "06:00"
tasks: { publish: { script: "true" } }
`;

test.each([
  ["in winter", "2027-02-02", "05"],
  ["in summer", "2027-07-02", "04"],
])(
  "a run that never starts misses its deadline once, naming its parent, despite an edit, %s",
  async (_, date, hour) => {
    const hub = await startHub([], { now: new Date(Date.parse(date) - 3 * HOUR).toISOString() });
    await hub.box.edit({ "pipelines/a.yml": berlin("First") });
    await hub.at(`${date}T0${Number(hour) - 1}:00Z`);
    await hub.box.edit({ "pipelines/a.yml": berlin("Second") });
    await hub.at(`${date}T0${Number(hour) - 1}:59:59Z`);
    expect(hub.alerts()).toEqual([]);
    await hub.at(`${date}T${hour}:00Z`);
    await hub.at(`${date}T09:00Z`);
    expect(hub.alerts()).toEqual([
      expect.stringMatching(/\*report\* missed its deadline.*06:00 Europe\/Berlin.*Bottleneck: \*ingest\*/s),
    ]);
    expect(hub.thread()).toEqual([]);
    expect((await hub.deadlines("report"))[0]).toMatchObject({
      state: "missed",
      heldUpBy: "ingest",
      dueAt: new Date(`${date}T${hour}:00Z`),
    });
  },
);

test("a pause brings one summary and no breach, but a dependant's own deadline still alerts", async () => {
  const hub = await startHub(
    [
      { name: "poll", schedule: "*/20 * * * *", sla: "10m", catchup: "none" },
      { name: "feed", schedule: "0 7 * * *", team: "feeds" },
      { name: "board", schedule: "0 7 * * *", after: ["feed"], sla: "09:00", alerts: { channel: "C0DATA" } },
    ],
    { now: "2027-02-01T06:05Z" },
  );
  const until = new Date("2027-02-01T12:05Z");
  await pause(hub.box.services, SYSTEM, { kind: "pipeline", target: "poll", until });
  await pause(hub.box.services, SYSTEM, { kind: "team", target: "feeds" });
  await hub.box.liveUntil("2027-02-01T08:59Z");
  expect(hub.alerts("C0DATA")).toEqual([expect.stringMatching(/\*board\* is at risk.*\*feed\*.*paused/s)]);
  await hub.box.liveUntil("2027-02-01T12:15Z");

  const skipped = (await hub.box.runs("poll")).filter(({ state }) => state === "skipped");
  expect(skipped.map(({ skip }) => skip)).toEqual(Array(18).fill("paused"));
  expect(hub.alerts()).toEqual([
    expect.stringMatching(/\*poll\* has resumed after a pause of 6 h.*18 slots skipped/s),
  ]);
  expect(
    (await hub.deadlines("poll")).filter(({ state }) => state !== "open").map(({ state }) => state),
  ).toEqual(Array(18).fill("waived"));
  expect(hub.alerts("C0DATA")).toEqual([expect.stringContaining("*board* missed its deadline")]);
  expect(hub.thread("C0DATA")).toHaveLength(1);
});

test("a failure is one incident, at risk; a rerun in time meets the deadline, and a late one still misses it", async () => {
  const hub = await startHub([{ name: "daily", schedule: "0 7 * * *", sla: "09:00", owners: ["U0OWNER"] }]);
  hub.errors.set("daily", "boom");
  await hub.at("2027-02-01T07:00Z");
  expect(hub.alerts()).toEqual([expect.stringMatching(/daily\* failed.*at risk, due 1 Feb 09:00/s)]);
  await hub.at("2027-02-01T07:30Z");
  await hub.mend("daily");
  expect(hub.alerts()).toEqual([expect.stringMatching(/Resolved.*met its deadline/s)]);

  hub.errors.set("daily", "boom");
  await hub.at("2027-02-02T07:00Z");
  await hub.at("2027-02-02T09:00Z");
  expect(hub.thread().slice(1)).toEqual([expect.stringMatching(/missed its deadline.*<@U0OWNER>/s)]);
  await hub.at("2027-02-02T09:20Z");
  await hub.mend("daily");
  expect(hub.alerts().slice(1)).toEqual([expect.stringMatching(/Resolved.*missed its deadline by 20 min/s)]);
  expect((await hub.deadlines("daily")).map(({ state }) => state)).toEqual(["met", "missed", "open"]);

  await backfill(hub.box.services, SYSTEM, { pipeline: "daily", from: "2027-01-10", to: "2027-01-12" });
  await hub.box.settle();
  expect(await hub.deadlines("daily")).toHaveLength(3);
});

test("a task has its own deadline, counted from the trigger", async () => {
  const hub = await startHub([]);
  await hub.box.edit({
    "pipelines/a.yml":
      "name: import\ntasks:\n  fetch: { script: 'true', sla: 5m }\n  confirm: { event: ok, needs: [fetch], sla: 30m }",
  });
  await hub.run("import");
  await hub.at("2027-02-01T01:00Z");
  expect(hub.alerts()).toEqual([
    expect.stringMatching(/import\* › confirm missed its deadline.*confirm is waiting/s),
  ]);
  await hub.at("2027-02-01T01:10Z");
  await hub.finish("ok");
  expect(hub.alerts()).toEqual([expect.stringMatching(/Resolved.*by 10 min/s)]);
  expect(await hub.deadlines("import")).toMatchObject([
    { task: "fetch", state: "met" },
    { task: "confirm", state: "missed" },
  ]);
});

test("an edited SLA moves the next deadline, and a removed one drops it", async () => {
  const hub = await startHub([]);
  const withSla = (line: string) => ({
    "pipelines/a.yml": `name: daily\nschedule: "0 7 * * *"\n${line}\ntasks: { a: { script: "true" } }`,
  });
  const dueTimes = async (line: string) => {
    await hub.box.edit(withSla(line));
    await hub.box.settle();
    return (await hub.deadlines("daily")).map(({ dueAt }) => dueAt);
  };
  expect(await dueTimes("sla: 1h")).toEqual([new Date("2027-02-01T08:00Z")]);
  expect(await dueTimes('sla: "10:00"')).toEqual([new Date("2027-02-01T10:00Z")]);
  expect(await dueTimes("")).toEqual([]);
});

test("a deadline with no forecast is off the board's risks once its incident resolves, and back if it fails again", async () => {
  const hub = await startHub([
    { name: "feed", schedule: "0 2 * * *" },
    { name: "board", schedule: "0 7 * * *", after: ["feed"], sla: "09:00" },
  ]);
  const atRisk = async () =>
    (await today(hub.box.services, SYSTEM)).ahead!.atRisk.map(({ pipeline }) => pipeline);
  hub.errors.set("feed", "boom");
  await hub.at("2027-02-01T02:00Z");
  expect(await atRisk()).toEqual(["board"]);
  await hub.mend("feed");
  expect(await atRisk()).toEqual([]);
  expect(await hub.deadlines("board")).toMatchObject([
    { state: "open", atRiskAt: new Date("2027-02-01T02:00Z") },
  ]);
  hub.errors.set("board", "boom");
  await hub.at("2027-02-01T07:00Z");
  expect(await atRisk()).toEqual(["board"]);
});
