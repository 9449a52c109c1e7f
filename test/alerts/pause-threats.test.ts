import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { pause, resume } from "../../src/operations/pauses/pause.ts";
import { textOf } from "../support/slack.ts";
import { openHub } from "./hub.ts";

const hub = await openHub(
  [
    { name: "ingest", schedule: "0 2 * * *" },
    { name: "model", after: ["ingest"] },
    { name: "report", schedule: "0 5 * * *", after: ["model"], sla: "06:00" },
    { name: "poll", schedule: "*/5 * * * *", sla: "4m" },
    { name: "sync", schedule: "0 * * * *", partitions: "depot" },
    {
      name: "plan",
      schedule: "30 6 * * *",
      partitions: "depot",
      after: [{ pipeline: "sync", fresh: "1h" }],
      sla: "15m",
    },
  ],
  { now: "2027-01-31T23:30Z" },
);
for (const key of ["north", "south"]) await putPartition(hub.box.services, SYSTEM, { set: "depot", key });
await hub.box.settle();
afterAll(() => hub.close());

async function threatened(target: string, from?: string, until?: string, kind = "pipeline") {
  const dateOf = (time?: string) => time && new Date(`2027-${time}Z`);
  const result = await pause(hub.box.services, SYSTEM, {
    kind,
    target,
    from: dateOf(from),
    until: dateOf(until),
  });
  await resume(hub.box.services, SYSTEM, { kind, target });
  return result.threatened.map(({ pipeline, partition, deadline }) =>
    [pipeline, partition, deadline!.toISOString().slice(5, 16)].filter(Boolean).join(" "),
  );
}

test("a pause of two days names both deadlines downstream", async () => {
  const admin = hub.slack.as("U0ADMIN");
  const announcement = await admin.ask("/pipelines pause ingest for 2d", /paused \*ingest\*/);
  expect(textOf(announcement)).toMatch(/threatens 2 deadlines.*report\* \(1 Feb\).*report\* \(2 Feb\)/s);
  await resume(hub.box.services, SYSTEM, { kind: "pipeline", target: "ingest" });
});

test("a pause next week names that week's deadlines, but none whose parent runs outside it", async () => {
  expect(await threatened("ingest", "02-08T03:00", "02-10T12:00")).toEqual([
    "report 02-09T06:00",
    "report 02-10T06:00",
  ]);
  expect(await threatened("ingest", "02-08T03:00", "02-08T23:00")).toEqual([]);
});

test("a pause with no end names the first deadline", async () => {
  expect(await threatened("ingest")).toEqual(["report 02-01T06:00"]);
  expect(await threatened("ingest", "02-08T03:00")).toEqual(["report 02-09T06:00"]);
});

test("a paused key threatens only its own deadlines", async () => {
  expect(await threatened("north", undefined, "02-03T00:00", "partition")).toEqual([
    "plan north 02-01T06:45",
    "plan north 02-02T06:45",
  ]);
});

test("a fresh dependant is threatened only if nothing recent enough runs before the pause", async () => {
  expect(await threatened("sync", "02-08T06:10", "02-08T12:00")).toEqual([]);
  expect(await threatened("sync", "02-08T05:10", "02-08T12:00")).toHaveLength(2);
});

test("a long pause of a frequent pipeline names the first hundred", async () => {
  const named = await threatened("poll", "02-02T00:00", "12-01T00:00");
  expect([named.length, named[0], named[99]]).toEqual([100, "poll 02-02T00:04", "poll 02-02T08:19"]);
});
