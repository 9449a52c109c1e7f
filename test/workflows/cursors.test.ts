import { expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { backfill, rerun } from "../../src/operations/reruns/rerun.ts";
import { tryPipeline } from "../../src/testing.ts";
import { start } from "../scheduling/world.ts";
import { writeFiles } from "../support/signalbox.ts";

const sensor = (names: string): string => `${names}
schedule: "* * * * *"
cursor: look
tasks:
  look:
    env: { SEEN: "{{ cursor | default: 0 }}" }
    script: 'test $(cat newest) -le $SEEN || cat newest > "$SIGNALBOX_OUTPUT"'
  start:
    when: "{{ tasks.look.output }}"
    otherwise: skip-run
    emit: { event: file-changed, id: "v{{ tasks.look.output }}", payload: { version: "{{ tasks.look.output }}" } }
---
name: process
on: file-changed
params: { version: { type: integer } }
tasks:
  work: { script: "true" }
`;

test("a sensor starts one run for each change, across a restart and a rename", async () => {
  const files = { "pipelines/sensor.yml": sensor("name: watch"), newest: "5" };
  const box = await start({ files, now: "2027-02-01T00:00:30Z" });
  const started = async () => (await box.runs("process")).map(({ params }) => params.version);
  await box.liveUntil("2027-02-01T00:02:30Z");
  expect(await started()).toEqual([5]);
  await box.restart();
  await box.edit({ "pipelines/sensor.yml": sensor("name: watcher\nformerly: watch") });
  await box.liveUntil("2027-02-01T00:03:30Z");
  await writeFiles(box.dir, { newest: "6" });
  await box.liveUntil("2027-02-01T00:04:30Z");
  expect(await started()).toEqual([5, 6]);
  const runs = await box.runs("watcher");
  expect(runs.map(({ state }) => state)).toEqual([
    "succeeded",
    "skipped",
    "skipped",
    "succeeded",
    "scheduled",
  ]);

  await rerun(box.services, SYSTEM, { runIds: [runs[0]!.id], fromTask: "start" });
  await box.liveUntil("2027-02-01T00:05:30Z");
  expect((await box.tasks(runs[0]!.id)).start!.output).toEqual({ duplicate: true, runs: [] });
  expect((await box.runs("watcher"))[4]!.state).toBe("skipped");

  const trial = await tryPipeline("watcher", { dir: box.dir, cursor: 3, stubs: { look: 4 } });
  expect([trial.tasks.look!.env, trial.cursor]).toEqual([{ SEEN: 3 }, 4]);
});

test("only a run that succeeds moves the cursor, and a secret in it stays encrypted", async () => {
  const read: unknown[] = [];
  let fails = false;
  const counter = pipeline({ name: "counter", cursor: "next" }, ({ task }) => {
    const next = task("next", ({ cursor, secrets }) => {
      secrets.hide("page-token");
      read.push(cursor);
      return `page-token ${read.length}`;
    });
    task("work", { needs: [next] }, () => (fails ? Promise.reject(new Error("no")) : null));
  });
  const box = await start({ pipelines: [counter] });
  for (fails of [false, true, false]) await box.finished((await box.trigger("counter")).id);
  // Two at once still go one after the other.
  for (const { id } of await Promise.all([box.trigger("counter"), box.trigger("counter")]))
    await box.finished(id);
  expect(read).toEqual([null, "page-token 1", "page-token 1", "page-token 3", "page-token 4"]);
  expect(JSON.stringify(await box.services.db.query("select * from cursors"))).not.toContain("page-token");
});

test("each partition has its own cursor, which a backfill reads and leaves alone", async () => {
  const read: string[] = [];
  const daily = pipeline({ name: "daily", period: "day", partitions: "depot", cursor: "look" }, ({ task }) =>
    task("look", ({ cursor, date, partition }) => {
      if (partition!.key === "north") read.push(`${date}: ${cursor as string}`);
      return `${partition!.key} ${date}`;
    }),
  );
  const box = await start({ pipelines: [daily], now: "2027-01-31T12:00:00Z" });
  for (const key of ["north", "south"]) await putPartition(box.services, SYSTEM, { set: "depot", key });
  await box.liveUntil("2027-02-01T01:00:00Z");
  await backfill(box.services, SYSTEM, { pipeline: "daily", from: "2027-01-20", to: "2027-01-20" });
  await box.liveUntil("2027-02-02T01:00:00Z");
  expect(read).toEqual(["2027-02-01: null", "2027-01-20: north 2027-02-01", "2027-02-02: north 2027-02-01"]);
});

test("an emit outlasts an outage of the database, and costs no attempt", async () => {
  const box = await start({
    pipelines: [
      pipeline({ name: "sender" }, { send: { emit: { event: "ready" } } }),
      pipeline({ name: "hearer", on: "ready" }, ({ task }) => void task("work", () => {})),
    ],
  });
  await box.services.db.knex.raw(`create sequence tries;
    create function fail_once() returns trigger language plpgsql as $$ begin
      if nextval('tries') = 1 then raise 'shutting down' using errcode = '57P01'; end if; return new; end $$;
    create trigger fail_once before insert on events for each row execute function fail_once()`);
  const { id } = await box.trigger("sender");
  expect((await box.finished(id)).state).toBe("succeeded");
  expect((await box.tasks(id)).send.attempts).toBe(1);
  expect(await box.runs("hearer")).toHaveLength(1);
});
