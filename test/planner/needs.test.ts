import { describe, expect, test } from "vitest";
import { nextSlot, steadyTimetable } from "../../src/model/calendar/timetable.ts";
import type { World } from "../../src/model/catalog.ts";
import type { Partition } from "../../src/model/partition.ts";
import { edgesOf } from "../../src/model/schedules/edges.ts";
import { isSlotted, ruleOf, ruleProblem } from "../../src/model/schedules/schedule-of.ts";
import { load, yamlOf } from "../definitions/project.ts";

const at = (time: string) => new Date(`2027-${time}Z`);
const short = (time: Date) => time.toISOString().slice(5, 16);

function market(key: string, fields: Partial<Partition> = {}): Partition {
  return {
    set: "market",
    key,
    timezone: null,
    values: {},
    createdAt: new Date(0),
    retiredAt: null,
    ...fields,
  };
}

async function worldOf(definitions: Record<string, string>, markets: Partition[] = []): Promise<World> {
  const { pipelines, problems } = await load(yamlOf(definitions));
  expect(problems.filter(({ severity }) => severity === "error")).toEqual([]);
  return {
    pipelines,
    partitionsOf: () => markets,
    timetableOf(name, key) {
      const pipeline = pipelines.get(name)!;
      const partition = markets.find((each) => each.key === key);
      const rule = ruleOf(pipeline, partition, { pipelines });
      return rule
        ? steadyTimetable(rule, pipeline.start ? new Date(pipeline.start) : partition?.createdAt)
        : undefined;
    },
  };
}

/** What the child's first slot at or after `time` needs. */
function needsAt(world: World, time: string, key = "") {
  const slot = nextSlot(world.timetableOf("child", key)!, new Date(+at(time) - 1))!;
  return edgesOf(world.pipelines.get("child")!, key, slot, world);
}

const cron = (schedule: string, zone = "UTC") => `schedule: "${schedule}"\ntimezone: ${zone}`;
const NEW_YORK = "America/New_York";

describe("a child needs", () => {
  test.each([
    [
      "the same date, whatever the zones",
      cron("0 23 * * *", "America/Los_Angeles"),
      cron("0 2 * * *", "Asia/Kolkata"),
      "",
      "03-04T12:00",
      [1, "03-06T07:00", "03-06T07:00"],
    ],
    [
      "23 hours on a short day",
      cron("@hourly", NEW_YORK),
      cron("@daily", NEW_YORK),
      "",
      "03-14T00:00",
      [23, "03-14T05:00", "03-15T03:00"],
    ],
    [
      "25 hours on a long day",
      cron("@hourly", NEW_YORK),
      cron("@daily", NEW_YORK),
      "",
      "11-07T00:00",
      [25, "11-07T04:00", "11-08T04:00"],
    ],
    [
      "both hours that straddle its midnights",
      cron("@hourly"),
      cron("@daily", "Asia/Kolkata"),
      "",
      "01-31T12:00",
      [25, "01-31T18:00", "02-01T18:00"],
    ],
    [
      "24 runs of a parent at five past",
      cron("5 * * * *"),
      cron("@daily"),
      "",
      "03-05T00:00",
      [24, "03-05T00:05", "03-05T23:05"],
    ],
    [
      "only its own day's runs of a twice-daily parent",
      cron("0 6,18 * * *"),
      cron("@daily"),
      "",
      "03-05T00:00",
      [2, "03-05T06:00", "03-05T18:00"],
    ],
    [
      "yesterday's hours with an offset",
      cron("@hourly"),
      cron("0 2 * * *"),
      "offset: -1",
      "03-05T00:00",
      [24, "03-04T00:00", "03-04T23:00"],
    ],
    [
      "a week of days with last",
      cron("@daily"),
      cron("0 2 * * *"),
      "offset: -1, last: 7",
      "03-08T00:00",
      [7, "03-01T00:00", "03-07T00:00"],
    ],
    [
      "last month's days, if monthly",
      cron("@daily"),
      cron("0 6 2 * *"),
      "offset: -1",
      "03-01T00:00",
      [28, "02-01T00:00", "02-28T00:00"],
    ],
    [
      "this week's run of a weekly parent",
      cron("0 1 * * 1"),
      cron("0 2 * * *"),
      "",
      "03-07T00:00",
      [1, "03-01T01:00", "03-01T01:00"],
    ],
    [
      "last week's run of a weekly parent with an offset",
      cron("0 1 * * 1"),
      cron("0 2 * * *"),
      "offset: -1",
      "03-03T00:00",
      [1, "02-22T01:00", "02-22T01:00"],
    ],
    [
      "Friday's run on Sunday, from a weekday parent",
      cron("0 1 * * 1-5"),
      cron("0 2 * * *"),
      "",
      "03-07T00:00",
      [1, "03-05T01:00", "03-05T01:00"],
    ],
    [
      "the day that holds its slot, if intraday",
      cron("@daily", "Asia/Kolkata"),
      cron("@hourly"),
      "",
      "03-04T19:00",
      [1, "03-04T18:30", "03-04T18:30"],
    ],
    [
      "what came since its previous slot, if both are intraday",
      cron("*/15 * * * *"),
      cron("@hourly"),
      "",
      "03-05T10:00",
      [4, "03-05T09:15", "03-05T10:00"],
    ],
    [
      "the same a step back",
      cron("*/15 * * * *"),
      cron("@hourly"),
      "offset: -1, last: 2",
      "03-05T10:00",
      [8, "03-05T07:15", "03-05T09:00"],
    ],
    [
      "the latest run of a sparser intraday parent",
      cron("0 */6 * * *"),
      cron("@hourly"),
      "",
      "03-05T10:00",
      [1, "03-05T06:00", "03-05T06:00"],
    ],
    [
      "any run recent enough, with fresh",
      cron("*/5 * * * *"),
      cron("0 6 * * *"),
      "fresh: 15m",
      "03-05T00:00",
      [1, "03-05T05:45", "03-05T05:45"],
    ],
  ])("%s", async (_, parent, child, window, time, expected) => {
    const world = await worldOf({ parent, child: `${child}\nafter: [{ pipeline: parent, ${window} }]` });
    const slots = needsAt(world, time).map((need) => short(need.slot));
    expect([slots.length, slots[0], slots.at(-1)]).toEqual(expected);
  });

  test("its own previous run, across a weekend", async () => {
    const world = await worldOf({ child: `${cron("0 2 * * 1-5")}\nafter: { pipeline: child, offset: -1 }` });
    expect(needsAt(world, "03-08T00:00").map((need) => need.key)).toEqual(["D2027-03-05"]);
  });

  test("each parent run once, and those before the parent's start only if they exist", async () => {
    const world = await worldOf({
      parent: "period: day\nstart: 2027-03-05",
      child: "after: [parent, { pipeline: parent, last: 2 }]",
    });
    expect(needsAt(world, "03-05T00:00").map(({ key, optional }) => [key, optional])).toEqual([
      ["D2027-03-05", false],
      ["D2027-03-04", true],
    ]);
  });
});

describe("partitions", () => {
  const markets = [
    market("tokyo", { timezone: "Asia/Tokyo", createdAt: at("01-01T00:00") }),
    market("gone", { createdAt: at("01-01T00:00"), retiredAt: at("03-01T00:00") }),
    market("new", { createdAt: at("03-05T12:00") }),
  ];
  const parent = `${cron("0 2 * * *")}\npartitions: market`;

  test("the same set on both sides matches key to key, in the key's own zone", async () => {
    const world = await worldOf({ parent, child: "after: parent\npartitions: market" }, markets);
    expect(needsAt(world, "03-04T12:00", "tokyo")).toMatchObject([
      { partition: "tokyo", slot: at("03-04T17:00") },
    ]);
  });

  test("a child with none needs every key that was active at the parent's slot", async () => {
    const world = await worldOf({ parent, child: "after: parent" }, markets);
    const keys = (time: string) => needsAt(world, time).map((need) => need.partition);
    expect([keys("02-28T00:00"), keys("03-05T00:00"), keys("03-06T00:00")]).toEqual([
      ["tokyo", "gone"],
      ["tokyo"],
      ["tokyo", "new"],
    ]);
  });

  test("before any key existed, the child has only optional needs, so it is skipped and does not run on nothing", async () => {
    const world = await worldOf({ parent, child: "after: parent" }, markets.slice(2));
    expect(needsAt(world, "03-01T00:00").map((need) => need.optional)).toEqual([true]);
  });

  test("a key whose times are missing or wrong has no slots, and says why", async () => {
    const world = await worldOf({ child: "partitions: market\nschedule: { value: shifts, before: 45m }" });
    const child = world.pipelines.get("child")!;
    const good = market("a", { timezone: "Asia/Tokyo", values: { shifts: ["2pm", "06:00"] } });
    expect(nextSlot(steadyTimetable(ruleOf(child, good, world)!), at("03-05T00:00"))?.at).toEqual(
      at("03-05T04:15"),
    );
    expect(ruleOf(child, market("b"), world)).toBeNull();
    expect(ruleProblem(child, market("b"), world)).toMatch(/b has no "shifts"/);
    expect(ruleProblem(child, market("c", { values: { shifts: [6] } }), world)).toMatch(
      /must be times of day/,
    );
  });
});

describe("a pipeline with only parents", () => {
  test("takes their zone and their coarsest period", async () => {
    const world = await worldOf({
      a: cron("@hourly", NEW_YORK),
      b: cron("0 5 * * 3", NEW_YORK),
      middle: "after: [a, b]",
      child: "after: middle",
    });
    expect(nextSlot(world.timetableOf("child", "")!, at("03-03T00:00"))).toMatchObject({
      key: "W2027-03-08",
      at: at("03-08T05:00"),
    });
  });

  test("takes the sparsest intraday parent's slots, even in a zone of its own", async () => {
    const world = await worldOf({
      a: cron("*/5 * * * *"),
      b: cron("0 */6 * * *"),
      child: "after: [a, b]\ntimezone: Asia/Kolkata",
    });
    expect(nextSlot(world.timetableOf("child", "")!, at("03-04T19:00"))).toMatchObject({
      at: at("03-05T00:00"),
      zone: "Asia/Kolkata",
    });
  });

  test("is ad hoc when its parent is", async () => {
    const world = await worldOf({ parent: "", child: "after: parent" });
    const child = world.pipelines.get("child")!;
    expect([isSlotted(child, world.pipelines), ruleOf(child, undefined, world)]).toEqual([false, null]);
  });
});
