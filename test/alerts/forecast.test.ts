import { expect, test } from "vitest";
import { estimateDuration, timeLeftOfAll } from "../../src/alerts/forecast/forecast.ts";
import { neededEdges } from "../../src/alerts/forecast/steps.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { textOf } from "../support/slack.ts";
import { startHub, type Hub } from "./hub.ts";

/** Within two percent: even work that has always taken the same time is not known to the minute. */
const about = (minutes: number) =>
  expect.toSatisfy((length) => Math.abs(length / MINUTE - minutes) < minutes / 50);

/** Three usual days: ingest runs from 02:00 for an hour, then each report for 48 minutes. */
async function withHistory(): Promise<Hub> {
  const reports = ["report-a", "report-b"];
  const hub = await startHub(
    [
      { name: "ingest", schedule: "0 2 * * *", waits: true },
      ...reports.map((name) => ({ name, after: ["ingest"], sla: "06:00", waits: true })),
    ],
    { now: "2027-01-31T23:30Z" },
  );
  for (const day of ["01", "02", "03"]) {
    await hub.at(`2027-02-${day}T02:00Z`);
    await hub.at(`2027-02-${day}T03:00Z`);
    await hub.finish("ingest");
    await hub.at(`2027-02-${day}T03:48Z`);
    for (const name of reports) await hub.finish(name);
  }
  await hub.at("2027-02-04T02:00Z");
  expect(hub.alerts()).toEqual([]);
  return hub;
}

test("a slow parent warns once before the deadline, and the same message follows its failure and the misses", async () => {
  const hub = await withHistory();
  await hub.follow("U0ANA", "report-a", "sla");
  await hub.box.liveUntil("2027-02-04T04:15Z");
  expect(hub.alerts()).toEqual([]);
  await hub.box.liveUntil("2027-02-04T05:10Z");
  const [alert] = hub.slack.messages("C0ALERTS");
  expect(textOf(alert!)).toMatch(
    /report-a and report-b\* are at risk.*Expected 4 Feb.*Bottleneck: \*ingest\*/s,
  );

  await hub.finish("ingest", "failed");
  expect(textOf(alert!)).toMatch(/ingest\* failed.*Holds up report-a and report-b/s);
  expect(hub.thread()).toEqual([expect.stringContaining("has now failed")]);
  await hub.box.liveUntil("2027-02-04T06:30Z");
  expect([hub.alerts().length, hub.thread().length, hub.alerts("U0ANA").length]).toEqual([1, 2, 1]);
});

test("past durations give the time left, a rerun's length and the time to fix a failure by", async () => {
  const hub = await withHistory();
  const { services } = hub.box;
  await hub.at("2027-02-04T02:20Z");
  const runs = await hub.box.runs();
  expect(
    await timeLeftOfAll(services, [
      runs.find((run) => run.pipeline === "report-a" && run.state === "waiting")!,
    ]),
  ).toEqual(about(88));
  expect(
    await estimateDuration(
      services,
      runs.filter(({ date }) => date === "2027-02-01"),
    ),
  ).toEqual(about(108));
  expect(
    await estimateDuration(
      services,
      runs.filter(({ date }) => date < "2027-02-04"),
    ),
  ).toEqual(about(3 * 60 + 48));

  await hub.finish("ingest", "failed");
  expect(hub.alerts()).toEqual([expect.stringMatching(/Fix this by \*4 Feb 04:1[12] UTC\* to make it/)]);
  await hub.at("2027-02-04T04:30Z");
  await expect
    .poll(() => hub.alerts()[0])
    .toMatch(/Even if this is fixed now, expect them 4 Feb 06:1([89]) UTC, 1\1 min late/);
});

test("children that are late only because their parent finished late share one incident, which names it", async () => {
  const hub = await withHistory();
  await hub.box.services.db.query("update deadlines set check_at = due_at where state = 'open'");
  await hub.at("2027-02-04T05:40Z");
  await hub.finish("ingest");
  await hub.at("2027-02-04T06:00Z");
  expect(hub.alerts()).toEqual([
    expect.stringMatching(/report-a and report-b\* missed.*Bottleneck: \*ingest\*.*finished late/s),
  ]);
});

test("a forecast stops waiting for the failed run of a partition that has been retired", async () => {
  const hub = await startHub(
    [
      { name: "local", schedule: "0 6 * * *", partitions: "city" },
      { name: "total", after: ["local"] },
    ],
    { now: "2027-01-31T23:00Z" },
  );
  const { services } = hub.box;
  hub.errors.set("local/oslo", "no data");
  await putPartition(services, SYSTEM, { set: "city", key: "oslo", timezone: "Europe/Oslo" });
  await putPartition(services, SYSTEM, { set: "city", key: "lima", timezone: "America/Lima" });
  await hub.box.liveUntil("2027-02-01T07:00Z");
  const total = (await hub.box.runs("total")).find(({ date }) => date === "2027-02-01")!;
  const awaited = async () =>
    (await neededEdges(services.db, await services.engine.catalog(), [total.id]))
      .map(({ parentPartition }) => parentPartition)
      .sort();
  expect(await awaited()).toEqual(["lima", "oslo"]);
  await putPartition(services, SYSTEM, { set: "city", key: "oslo", active: false });
  await hub.box.settle();
  expect(await awaited()).toEqual(["lima"]);
});
