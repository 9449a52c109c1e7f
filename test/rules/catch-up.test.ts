import { expect, test } from "vitest";
import { dueSlots } from "../../src/scheduler/planner/catch-up.ts";
import { at, catalogOf, pauseOf, pipelineOf } from "./given.ts";

const timeOf = (slot) => slot?.at.toISOString().slice(11, 16);

/** For an hourly pipeline that starts at midnight. */
function due(catchup, { cursor = at("01:00"), now = "03:00", most = 100, pauses = [] }) {
  const pipeline = pipelineOf("job", { period: "hour", catchup });
  const catalog = catalogOf([pipeline], { pauses });
  const subject = { pipeline, partition: "", timetable: catalog.timetableOf("job", "") };
  const { slots, latest, next } = dueSlots(catalog, subject, { cursor, now: at(now), most });
  return {
    fates: slots.map(({ slot, fate }) => `${timeOf(slot)} ${fate}`),
    latest: timeOf(latest),
    next: timeOf(next),
  };
}

const pauses = [pauseOf({ startsAt: at("02:30") })];

test.each([
  ["all", "runs every missed slot, oldest first", {}, ["01:00 run", "02:00 run", "03:00 run"]],
  ["none", "runs only the slot that is on time", {}, ["01:00 missed", "02:00 missed", "03:00 run"]],
  ["latest", "runs the newest missed slot too", {}, ["01:00 replaced", "02:00 run", "03:00 run"]],
  ["none", "runs a slot just under five minutes late", { now: "01:04:59" }, ["01:00 run"]],
  ["none", "misses one that is five minutes late", { now: "01:05" }, ["01:00 missed"]],
  [
    "none",
    "skips a paused slot, though on time",
    { pauses },
    ["01:00 missed", "02:00 missed", "03:00 paused"],
  ],
  ["latest", "counts a paused slot as missed", { pauses }, ["01:00 replaced", "02:00 replaced", "03:00 run"]],
  ["all", "keeps a paused slot", { pauses }, ["01:00 run", "02:00 run", "03:00 run"]],
  ["all", "runs nothing before the start", { cursor: new Date(0), now: "00:30" }, ["00:00 run"]],
  ["all", "runs nothing early", { now: "00:59:59" }, []],
])("catchup: %s %s", (catchup, _, given, fates) => expect(due(catchup, given).fates).toEqual(fates));

test.each([
  ["all", { fates: ["01:00 run", "02:00 run"], latest: undefined }],
  ["latest", { fates: ["01:00 replaced", "02:00 replaced", "09:00 run"], latest: "09:00" }],
])("catchup: %s takes a long gap a page at a time", (catchup, expected) => {
  expect(due(catchup, { now: "09:30", most: 2 })).toEqual({ ...expected, next: "03:00" });
});
