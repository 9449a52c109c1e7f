import { expect, test } from "vitest";
import { estimateDuration, timeLeft } from "../../src/alerts/forecast.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { textOf } from "../support/slack.ts";
import { startHub, type Hub } from "./hub.ts";

const children = Array.from({ length: 40 }, (_, index) => `child-${index + 1}`);

test("a failure that blocks forty children is one incident, even when they are read first after a restart", async () => {
  const hub = await startHub(
    [
      { name: "source", schedule: "0 2 * * *" },
      ...children.map((name) => ({ name, after: ["source"], sla: "06:00" })),
    ],
    { now: "2027-01-31T23:30Z" },
  );
  await hub.follow("U0ANA", "child-7");
  await hub.follow("U0MEMBER", "child-*", "failure");
  const { db } = hub.box.services;
  // Holds back the parent's own changes, so that only its symptoms can be seen.
  await db.query(`
    create function drop_source() returns trigger language plpgsql as $$ begin
      new.items := (select coalesce(json_agg(item), '[]') from json_array_elements(new.items) item where item->>'pipeline' <> 'source');
      return new;
    end $$;
    create trigger drop_source before insert on changes for each row execute function drop_source()`);
  hub.errors.set("source", "boom");
  await hub.at("2027-02-01T02:00Z");
  await hub.box.restart();
  await hub.at("2027-02-01T06:00Z");

  expect(hub.alerts()).toEqual([expect.stringMatching(/source\* failed.*Holds up 40 pipelines/s)]);
  for (const name of children) expect(hub.alerts()[0]).toContain(name);
  expect(hub.thread()).toEqual([expect.stringContaining("and 38 more* missed their deadlines")]);
  expect(hub.alerts("U0ANA")).toEqual([expect.stringMatching(/source\* failed.*you subscribe to child-7/s)]);
  expect([hub.alerts("U0MEMBER").length, hub.thread("U0MEMBER").length]).toEqual([1, 0]);
});

test("a failed hour stays open while the daily run needs it, and reopens for a run planned later", async () => {
  const hub = await startHub([
    { name: "hourly", schedule: "0 */6 * * *" },
    { name: "daily", schedule: "0 13 * * *", after: [{ pipeline: "hourly", offset: -1 }] },
  ]);
  hub.errors.set("hourly", "boom");
  await hub.at("2027-02-01T06:00Z");
  hub.errors.clear();
  await hub.at("2027-02-01T12:00Z");
  expect(hub.alerts()).toEqual([expect.stringMatching(/Resolved.*1 failed run was not rerun/s)]);

  await hub.box.liveUntil("2027-02-02T19:00Z");
  expect(hub.alerts()).toEqual([expect.stringMatching(/hourly\* failed · 1 Feb 06:00.*Holds up daily/s)]);
  expect(hub.thread().at(-1)).toContain("Reopened");
  await hub.mend("hourly");
  expect(hub.alerts()).toEqual([expect.stringContaining("Resolved")]);
});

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
  await hub.box.liveUntil("2027-02-04T05:00Z");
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
    await timeLeft(
      services,
      runs.find((run) => run.pipeline === "report-a" && run.state === "waiting")!,
    ),
  ).toBe(88 * MINUTE);
  expect(
    await estimateDuration(
      services,
      runs.filter(({ date }) => date === "2027-02-01"),
    ),
  ).toBe(108 * MINUTE);
  expect(
    await estimateDuration(
      services,
      runs.filter(({ date }) => date < "2027-02-04"),
    ),
  ).toBe((3 * 60 + 48) * MINUTE);

  await hub.finish("ingest", "failed");
  expect(hub.alerts()).toEqual([expect.stringContaining("Fix this by *4 Feb 04:12 UTC* to make it")]);
  await hub.at("2027-02-04T04:30Z");
  await expect
    .poll(() => hub.alerts()[0])
    .toContain("Even if this is fixed now, expect them 4 Feb 06:18 UTC, 18 min late");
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
