import { expect, test } from "vitest";
import { startHub } from "./hub.ts";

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
      new.entries := (select coalesce(json_agg(item), '[]') from json_array_elements(new.entries) item where item->>'pipeline' <> 'source');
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
