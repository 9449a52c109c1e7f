import { expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { digest, today } from "../../src/operations/reports/daily.ts";
import { load } from "../definitions/project.ts";
import { recorder, runOn, start } from "./world.ts";

const daily = (end: string) => ({
  "pipelines/a.yml": `name: a\nschedule: "0 23 * * *"\ntimezone: America/New_York\nend: ${end}\ntasks:\n  t: { wait: 0s }`,
});

test("a date takes in its whole day in the pipeline's zone, and moving it leaves the past alone", async () => {
  const box = await start({ files: daily("2027-02-02"), now: "2027-02-01T12:00:00Z" });
  const runs = async () => (await box.runs("a")).map(({ date, state }) => `${date.slice(8)} ${state}`);
  await box.liveUntil("2027-02-05T12:00:00Z");
  expect(await runs()).toEqual(["01 succeeded", "02 succeeded"]);
  await expect(box.trigger("a", { slot: new Date("2027-02-09T12:00:00Z") })).rejects.toThrow("after a ends");

  await box.edit(daily("2027-02-20"));
  await box.liveUntil("2027-02-06T12:00:00Z");
  expect(await runs()).toEqual(["01 succeeded", "02 succeeded", "05 succeeded", "06 scheduled"]);
  await box.edit(daily("2027-02-01"));
  await box.liveUntil("2027-02-08T12:00:00Z");
  expect(await runs()).toEqual(["01 succeeded", "02 succeeded", "05 succeeded"]);

  const asked = await box.trigger("a", { slot: new Date("2027-02-03T12:00:00Z") });
  expect(await box.finished(asked.id)).toMatchObject({ date: "2027-02-03", state: "succeeded" });
});

test("a time takes in its own slot, and a child is skipped rather than read the last run again", async () => {
  const { define } = recorder();
  const pipelines = [
    pipeline({ name: "hourly", period: "hour", end: "2027-02-01T02:00" }, { t: { wait: "0s" } }),
    define("child", { schedule: "0 5 * * *", after: ["hourly"] }),
  ];
  const box = await start({ pipelines, now: "2027-02-01T00:30:00Z" });
  await box.liveUntil("2027-02-02T06:00:00Z");
  expect((await box.runs("hourly")).map(({ periodEnd }) => periodEnd!.getUTCHours())).toEqual([2, 3]);
  expect(await runOn(box, "child", "02-01")).toMatchObject({ state: "succeeded", partial: true });
  expect((await runOn(box, "child", "02-02")).state).toBe("skipped");
});

test("an end before the start is refused", async () => {
  const { report } = await load(
    "name: a\nperiod: day\nstart: 2027-03-02\nend: 2027-03-01\ntasks:\n  t: { wait: 0s }",
  );
  expect(report).toContain("It would never run");
});

test("a schedule that has ended is not expected, and misses no deadline", async () => {
  const pipelines = [
    pipeline({ name: "a", period: "day", sla: "1h", end: "2027-02-02" }, { t: { wait: "0s" } }),
  ];
  const box = await start({ pipelines, now: "2027-02-01T12:00:00Z" });
  await box.liveUntil("2027-02-04T12:00:00Z");
  expect(JSON.stringify(await today(box.services, SYSTEM))).not.toMatch(/"expected":[1-9]/);
  expect(JSON.stringify(await digest(box.services, SYSTEM))).not.toMatch(/"(expected|missed)":[1-9]/);
  expect(await box.services.db.query("select from incidents")).toEqual([]);
});
