import { randomBytes } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { liveUntil, POLLING_DUTIES, settle } from "../../sandbox/fast-forward.ts";
import { HOUR } from "../../src/model/clock.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { EVERYONE } from "../../src/model/subscription.ts";
import { editIncident } from "../../src/operations/alerts/incidents.ts";
import { mute } from "../../src/operations/alerts/mutes.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { today } from "../../src/operations/reports/daily.ts";
import { testStorage, type TestStorage } from "../support/database.ts";
import { textOf } from "../support/slack.ts";
import { openHub, startHub, type Hub, type Sketch } from "./hub.ts";

interface Setting {
  report?: Partial<Sketch>;
  feed?: Partial<Sketch>;
  others?: Sketch[];
  /** Deals with the failure of 02:00, by 02:30 unless it moves the clock itself. */
  repair?: (hub: Hub, date: string) => Promise<unknown>;
  beforeFailure?: (hub: Hub) => Promise<unknown>;
}

const sketchesOf = ({ report, feed, others = [] }: Setting): Sketch[] => [
  { name: "feed", schedule: "0 2 * * *", team: "feeds", ...feed },
  { name: "report", after: ["feed"], sla: "06:00", waits: true, owners: ["U0ANA"], ...report },
  ...others,
];
const env = { SIGNALBOX_SECRET_KEY: randomBytes(32).toString("base64") };

/** `feed` fails on five days out of eight, and is rerun half an hour later. `report` then takes an hour. */
async function eightDays({ repair, others }: Setting = {}): Promise<TestStorage> {
  const storage = await testStorage();
  const kept = { ...storage, drop: async () => {} };
  const hub = await openHub(sketchesOf({ others }), { now: "2027-01-31T23:30Z", env, storage: kept });
  const at = (time: string | number) => {
    hub.box.clock.set(new Date(time));
    return settle(hub.box.app, POLLING_DUTIES);
  };
  for (let day = 1; day <= 8; day++) {
    const date = `2027-02-0${day}`;
    if (day > 3) hub.errors.set("feed", "boom");
    await at(`${date}T02:00Z`);
    if (day > 3) {
      await (repair ? repair(hub, date) : at(`${date}T02:30Z`));
      await hub.mend("feed");
    }
    await at(+hub.box.clock.now() + HOUR);
    await hub.finish("report");
  }
  await hub.close();
  expect(hub.slack.refusals).toEqual([]);
  return storage;
}

// Living through them takes most of the time, so a test that needs no past of its own begins from a copy.
let usualDays: TestStorage;
beforeAll(async () => {
  usualDays = await eightDays();
  return () => usualDays.drop();
});

/** `feed` has just failed again. `report` is due at 06:00, so it needs a fix by 05:00. */
async function ninthDay(setting: Setting = {}) {
  const storage = await (setting.repair || setting.others ? eightDays(setting) : testStorage(usualDays));
  const hub = await startHub(sketchesOf(setting), { now: "2027-02-08T23:30Z", env, storage });
  await setting.beforeFailure?.(hub);
  hub.errors.set("feed", "boom");
  await hub.at("2027-02-09T02:00Z");
  return {
    ...hub,
    until: (time: string) =>
      liveUntil(hub.box.app, hub.box.clock, new Date(`2027-02-09T${time}Z`), POLLING_DUTIES),
    atRisk: async () => (await today(hub.box.services, SYSTEM)).ahead!.atRisk.map(({ pipeline }) => pipeline),
  };
}

const WARNING = expect.stringMatching(/report\* is at risk.*Fix this by/);

test("a failure with hours to spare gives the time to fix it by, and disturbs no dependant if it is mended", async () => {
  const day = await ninthDay();
  expect(day.alerts()).toEqual([
    expect.stringMatching(/report\* is due 9 Feb 06:00 UTC. Fix this by \*9 Feb 0(4:59|5:00) UTC/),
  ]);
  expect(await day.atRisk()).toEqual([]);
  expect(textOf(await day.slack.as("U0ANA").ask("/pipelines today"))).toMatch(
    /Next deadline: \*report\*.*held up by a failure that must be fixed by/,
  );

  await day.at("2027-02-09T04:00Z");
  await day.mend("feed");
  expect(day.alerts()[0]).not.toMatch(/at risk|on track|Fix this/);
  await day.until("05:00");
  await day.finish("report");
  expect(day.alerts("U0ANA")).toEqual([]);
  expect((await day.deadlines("report"))[8]).toMatchObject({ state: "met", atRiskAt: null });
});

test("left alone, it warns each person once while there is still time, and of their own deadline first", async () => {
  const others = [1, 2, 3, 4].map((n) => ({
    name: `export-${n}`,
    after: ["report"],
    sla: `06:${n}0`,
    owners: n === 4 ? ["U0MEMBER"] : [],
  }));
  const day = await ninthDay({ others });
  await day.until("04:45");
  expect([day.alerts("U0ANA"), day.thread(), await day.atRisk()]).toEqual([[WARNING], [WARNING], ["report"]]);

  await day.box.restart();
  await day.until("05:25");
  expect(await day.atRisk()).toHaveLength(5);
  expect(day.alerts("U0MEMBER")).toEqual([
    expect.stringMatching(/Holds up 5 pipelines.\n⚠️ \*export-4\* is at risk/),
  ]);
  expect([day.alerts().length, day.thread().length, day.thread("U0ANA").length]).toEqual([1, 1, 0]);
});

test("of one pipeline's runs, only those that are short of time are called at risk", async () => {
  const day = await ninthDay({
    others: [{ name: "digest", schedule: "0,15 2 * * *", after: ["feed"], sla: "3h" }],
  });
  await day.until("04:50");
  expect(day.alerts()).toEqual([
    expect.stringMatching(/⚠️ \*digest\* is at risk, due 9 Feb 05:00.*🕒 \*digest\* is due 9 Feb 05:15/s),
  ]);
});

test("the warning reaches a group, and whoever can fix the failure, though its own deadline was at risk first", async () => {
  const day = await ninthDay({ report: { owners: ["S0OPS"] }, feed: { sla: "08:00", owners: ["U0OWNER"] } });
  expect(day.alerts()).toEqual([expect.stringMatching(/feed\* is at risk.*report\* is due/s)]);
  await day.until("04:45");
  expect(day.thread()).toEqual([expect.stringMatching(/report\* is at risk.*<@U0OWNER>/s)]);
  expect(day.alerts("U0OPS")).toEqual([WARNING]);
});

test("muting the cause for everyone does not take a dependant's warning away, but a person's own mute does", async () => {
  const day = await ninthDay({ report: { owners: ["U0ANA", "U0MEMBER"] } });
  for (const recipient of [EVERYONE, "U0MEMBER"])
    await mute(day.box.services, SYSTEM, { recipient, topic: "feed", until: new Date("2027-02-09T08:00Z") });
  await day.until("04:45");
  expect([day.alerts("U0ANA"), day.alerts("U0MEMBER"), day.thread()]).toEqual([[WARNING], [], []]);

  await day.at("2027-02-09T06:00Z");
  expect(day.thread()).toEqual([expect.stringMatching(/^⏰ \*report\* missed/)]);
  await day.at("2027-02-09T08:00Z");
  expect(day.thread().slice(1)).toEqual([expect.stringContaining("The mute is over")]);
});

test("closing the failure without a rerun warns its dependants at once", async () => {
  const day = await ninthDay();
  await editIncident(day.box.services, SYSTEM, { id: 6, close: true });
  await day.box.settle();
  const warning = expect.stringMatching(
    /^⚠️ \*report\* is at risk.*Fix this by.*feed.*closed without a rerun/s,
  );
  expect([day.alerts().slice(1), day.alerts("U0ANA")]).toEqual([[warning], [warning]]);
});

test("a deadline that comes to be at risk after the failure has resolved gets an incident that can escalate", async () => {
  const day = await ninthDay({ report: { alerts: { escalate: [{ after: "5m", to: ["U0ADMIN"] }] } } });
  await day.at("2027-02-09T04:30Z");
  await day.mend("feed");
  await day.until("06:00");
  const late = expect.stringMatching(/report\* missed.*Bottleneck: \*feed\*.*was rerun and finished late/s);
  expect(day.alerts()).toEqual([expect.stringMatching(/^✅ Resolved/), late]);
  expect([day.alerts("U0ANA"), day.alerts("U0ADMIN")]).toEqual([[late], [late]]);
});

test.each<[string, Setting]>([
  [
    "were another team's",
    { beforeFailure: (hub) => hub.box.services.db.query("update incidents set team = 'billing'") },
  ],
  [
    "were given up on",
    { beforeFailure: (hub) => hub.box.services.db.query("update incidents set resolved_by = 'slack:U0OPS'") },
  ],
  [
    "took hours, though their last rerun came at once",
    {
      async repair(hub, date) {
        await hub.at(`${date}T08:00Z`);
        const failed = (await hub.box.runs("feed")).filter(({ state }) => state === "failed");
        await rerun(hub.box.services, SYSTEM, { runIds: failed.map(({ id }) => id) });
        await hub.box.settle();
      },
    },
  ],
])("there is no benefit of the doubt if the earlier repairs %s", async (_, setting) => {
  const day = await ninthDay(setting);
  expect([await day.atRisk(), day.alerts("U0ANA")]).toEqual([["report"], [WARNING]]);
});
