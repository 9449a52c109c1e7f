import { afterAll, expect, test } from "vitest";
import { MINUTE } from "../../src/model/clock.ts";
import { textOf } from "../support/slack.ts";
import { startWithSlack } from "../slack/platform.ts";

const pair = (name: string, rest: string) =>
  Object.fromEntries(
    ["bad", "good"].map((kind) => [`pipelines/${kind}-${name}.yml`, `{ name: ${kind}-${name}, ${rest} }`]),
  );
const p = await startWithSlack({
  now: "2027-03-05T06:00:00Z",
  files: {
    ...pair("failing", `tasks: { a: { script: "false" } }`),
    ...pair("late", `sla: 10m, tasks: { a: { event: never } }`),
    ...pair("daily", `schedule: "0 9 * * *", tasks: { a: { script: "true" } }`),
  },
});
const { box } = p;
afterAll(() => p.stop());
const run = (text: string) => box.services.db.query(text);
const alerts = () => p.slack.messages("C0ALERTS").map(textOf).join("\n");

test("a failure that cannot be recorded holds up no other, and is told once it can be", async () => {
  await run("alter table incidents add constraint bad check (pipeline <> 'bad-failing')");
  for (const name of ["bad-failing", "good-failing"]) await box.finished((await box.trigger(name)).id);
  await box.settle();
  expect(alerts()).toContain("good-failing");
  expect(alerts()).not.toContain("bad-failing");

  await run("alter table incidents drop constraint bad");
  await box.advance(2 * MINUTE);
  await box.settle();
  await expect.poll(alerts).toContain("bad-failing");
});

test("a deadline that cannot be decided holds up no other, and is told once it can be", async () => {
  await run("alter table deadlines add constraint bad check (pipeline <> 'bad-late' or state = 'open')");
  for (const name of ["bad-late", "good-late"]) await box.trigger(name);
  await box.settle();
  await box.advance(11 * MINUTE);
  await box.settle();
  const missed = () => run("select pipeline from deadlines where state = 'missed' order by 1");
  expect(await missed()).toEqual([{ pipeline: "good-late" }]);
  expect(alerts()).toContain("good-late");

  await run("alter table deadlines drop constraint bad");
  await box.advance(2 * MINUTE);
  expect(await missed()).toHaveLength(2);
});

test("a slot that cannot be opened holds up no other, and stays due", async () => {
  await run("alter table runs add constraint bad check (pipeline <> 'bad-daily' or state = 'scheduled')");
  await box.moveTo("2027-03-05T09:00:00Z");
  expect((await box.finished((await box.runs("good-daily"))[0].id)).state).toBe("succeeded");
  expect(await run("select due_at from timetables where pipeline = 'bad-daily'")).toEqual([
    { dueAt: new Date("2027-03-05T09:00:00Z") },
  ]);
});
