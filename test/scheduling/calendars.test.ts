import { expect, test } from "vitest";
import { slotsOnDates } from "../../src/model/calendar/timetable.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { EVERYTHING } from "../../src/model/report-scope.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { expectationsIn } from "../../src/reports/expected.ts";
import type { TestSignalbox } from "../support/signalbox.ts";
import { recorder, runOn, start } from "./world.ts";

const calendar = (text: string) => ({ "signalbox.yml": `calendars: { exchange: ${text} }` });
const schedule = { cron: "30 21 * * *", calendar: "exchange" };
const statesOf = async (box: TestSignalbox, name: string) =>
  (await box.runs(name)).map((run) => `${run.date.slice(5)} ${run.state}`);

test("on closed days nothing runs, is expected or is late, and the next run knows the one before", async () => {
  const { define, ran } = recorder();
  const before: string[] = [];
  const pipelines = [
    define("trades", { schedule, sla: "23:00" }, ({ previousRun }) => before.push(previousRun!.date)),
    define("report", { after: ["trades"], sla: "23:30" }),
  ];
  // Monday 15 February is a public holiday.
  const box = await start({ pipelines, files: calendar("{ country: US }"), now: "2027-02-11T23:45Z" });
  await box.liveUntil("2027-02-16T23:45Z");
  expect(ran).toEqual(["trades 02-12", "report 02-12", "trades 02-16", "report 02-16"]);
  expect(before).toEqual(["2027-02-11", "2027-02-12"]);
  const catalog = await box.services.engine.catalog();
  const expected = (date: string) =>
    [...expectationsIn(catalog, EVERYTHING, { date }, box.clock.now())].map(({ pipeline }) => pipeline);
  expect([expected("2027-02-15"), expected("2027-02-16").sort()]).toEqual([[], ["report", "trades"]]);
  expect(await box.services.db.query("select id from incidents")).toEqual([]);
});

test("an edit of a calendar leaves past slots alone, and counts at once for today, for followers too", async () => {
  const { define, ran } = recorder();
  const pipelines = [define("trades", { schedule }), define("report", { after: ["trades"] })];
  const box = await start({ pipelines, files: calendar("{ closed: [2027-02-02] }") });
  await box.liveUntil("2027-02-04T12:00Z");
  await box.edit(calendar("{ closed: [2027-02-01, 2027-02-04] }"));
  await box.liveUntil("2027-02-06T12:00Z");
  await box.edit(calendar("{ closed: [2027-02-01, 2027-02-04], open: [2027-02-06] }"));
  await box.liveUntil("2027-02-07T12:00Z");

  const days = ["02-01", "02-03", "02-05", "02-06"];
  expect(ran).toEqual(days.flatMap((day) => [`trades ${day}`, `report ${day}`]));
  expect(await statesOf(box, "report")).toContain("02-04 skipped");
  const timetable = (await box.services.engine.catalog()).timetableOf("trades", "")!;
  expect([...slotsOnDates(timetable, "2027-02-01", "2027-02-07")].map(({ date }) => date.slice(5))).toEqual(
    days,
  );

  await rerun(box.services, SYSTEM, { runIds: [(await runOn(box, "trades", "02-01")).id], downstream: true });
  await box.settle();
  expect(ran.slice(8)).toEqual(["trades 02-01", "report 02-01"]);
});

test("with since: previous, Monday's run waits for the weekend's parents, and follows their reruns", async () => {
  const { define, ran, failing } = recorder();
  const pipelines = [
    define("prices", { schedule: "0 3 * * *" }),
    define("settle", {
      schedule: { businessDay: 1, at: "04:00" },
      after: [{ pipeline: "prices", since: "previous" }],
    }),
  ];
  failing.add("prices 02-27");
  const box = await start({ pipelines, now: "2027-02-26T00:00Z" });
  await box.liveUntil("2027-03-01T05:00Z");
  expect((await runOn(box, "settle", "03-01")).reason).toMatch(/^Blocked: prices \(27 Feb\) failed/);
  failing.clear();
  await rerun(box.services, SYSTEM, { runIds: [(await runOn(box, "prices", "02-27")).id] });
  await box.settle();
  await backfill(box.services, SYSTEM, {
    pipeline: "prices",
    from: "2027-02-03",
    to: "2027-02-03",
    downstream: true,
  });
  await box.settle();
  expect(ran.slice(4)).toEqual(["prices 02-27", "settle 03-01", "prices 02-03", "settle 03-01"]);
});

test("a dependant of one partition takes its zone, and heeds no other key", async () => {
  const { define, ran } = recorder();
  const pipelines = [
    define("logs", { schedule: "0 3 * * *", partitions: "kind" }, ({ partition }) => {
      if (partition!.key === "upload") throw new Error("down");
    }),
    define("views", { after: [{ pipeline: "logs", partition: "text" }] }),
    define("cities", { period: "day", partitions: "city", after: [{ pipeline: "logs", partition: "text" }] }),
  ];
  const box = await start({ pipelines, now: "2027-02-01T12:00Z" });
  await putPartition(box.services, SYSTEM, { set: "kind", key: "text", timezone: "Asia/Tokyo" });
  await putPartition(box.services, SYSTEM, { set: "kind", key: "upload" });
  await putPartition(box.services, SYSTEM, { set: "city", key: "oslo" });
  await box.liveUntil("2027-02-02T04:00Z");
  expect(await runOn(box, "views", "02-02")).toMatchObject({ state: "succeeded", zone: "Asia/Tokyo" });
  expect(await runOn(box, "cities", "02-02")).toMatchObject({ state: "succeeded", partition: "oslo" });

  const again = async (partition: string) => {
    ran.length = 0;
    const days = { from: "2027-02-02", to: "2027-02-02" };
    await backfill(box.services, SYSTEM, { pipeline: "logs", partition, ...days, downstream: true });
    await box.settle();
    return ran.toSorted();
  };
  expect(await again("upload")).toEqual(["logs 02-02"]);
  expect(await again("text")).toEqual(["cities 02-02", "logs 02-02", "views 02-02"]);
});
