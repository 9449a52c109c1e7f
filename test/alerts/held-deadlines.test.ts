import { expect, test } from "vitest";
import { SYSTEM } from "../../src/model/actor.ts";
import { today } from "../../src/operations/today.ts";
import { startHub, type Hub } from "./hub.ts";

const LATER = ["06:10", "06:20", "06:30", "06:40"];

/**
 * `feed` fails on five days out of eight, and is rerun half an hour later. Each report then takes an hour, so the one
 * that is due at 06:00 needs a fix by 05:00. On the ninth day, `feed` has just failed again.
 */
async function afterRepairs(team = "feeds"): Promise<Hub> {
  const hub = await startHub(
    [
      { name: "report", after: ["feed"], sla: "06:00", waits: true, owners: ["U0ANA"] },
      ...LATER.map((sla, index) => ({
        name: `export-${index}`,
        after: ["report"],
        sla,
        owners: index === 3 ? ["U0OWNER"] : [],
      })),
      { name: "feed", schedule: "0 2 * * *", team: "feeds" },
    ],
    { now: "2027-01-31T23:30Z" },
  );
  for (let day = 1; day <= 8; day++) {
    const fails = day > 3;
    if (fails) hub.errors.set("feed", "boom");
    await hub.at(`2027-02-0${day}T02:00Z`);
    if (fails) {
      await hub.at(`2027-02-0${day}T02:30Z`);
      await hub.mend("feed");
    }
    await hub.at(`2027-02-0${day}T03:${fails ? 30 : "00"}Z`);
    await hub.finish("report");
  }
  await hub.box.services.db.query("update incidents set team = $1", [team]);
  expect([hub.alerts().length, hub.alerts("U0ANA").length]).toEqual([5, 5]);
  hub.errors.set("feed", "boom");
  await hub.at("2027-02-09T02:00Z");
  return hub;
}

const atRisk = async (hub: Hub) =>
  (await today(hub.box.services, SYSTEM)).ahead!.atRisk.map(({ pipeline }) => pipeline);
const replies = (hub: Hub) => hub.thread().slice(5);

test("a failure with hours to spare gives the time to fix it by, and disturbs no dependant if it is mended", async () => {
  const hub = await afterRepairs();
  expect(hub.alerts()[5]).toMatch(/report\* is due 9 Feb 06:00 UTC. Fix this by \*9 Feb 0(4:59|5:00) UTC/);
  expect(hub.alerts()[5]).not.toContain("at risk");
  expect(await atRisk(hub)).toEqual([]);

  await hub.box.liveUntil("2027-02-09T04:00Z");
  await hub.mend("feed");
  expect(hub.alerts()[5]).not.toMatch(/at risk|on track|Fix this/);
  await hub.box.liveUntil("2027-02-09T05:00Z");
  await hub.finish("report");
  expect(hub.alerts("U0ANA")).toHaveLength(5);
  expect((await hub.deadlines("report"))[8]).toMatchObject({ state: "met", atRiskAt: null });
});

test("left alone, it warns each person once while there is still time, and of their own deadline first", async () => {
  const hub = await afterRepairs();
  await hub.box.liveUntil("2027-02-09T04:45Z");
  expect(hub.alerts("U0ANA").slice(5)).toEqual([expect.stringMatching(/report\* is at risk.*Fix this by/)]);
  expect(replies(hub)).toEqual([expect.stringMatching(/report\* is at risk.*Fix this by.*<@U0ANA>/s)]);
  expect(await atRisk(hub)).toEqual(["report"]);

  await hub.box.restart();
  await hub.box.liveUntil("2027-02-09T05:25Z");
  expect(await atRisk(hub)).toHaveLength(5);
  expect(hub.alerts("U0OWNER").slice(5)).toEqual([
    expect.stringMatching(/Holds up 5 pipelines.\n⚠️ \*export-3\* is at risk/),
  ]);
  expect([hub.alerts().length, replies(hub).length, hub.thread("U0ANA").length]).toEqual([6, 1, 0]);
});

test("a dependant that runs out of time after the failure has resolved still warns its owner", async () => {
  const hub = await afterRepairs();
  await hub.box.liveUntil("2027-02-09T04:30Z");
  await hub.mend("feed");
  await hub.box.liveUntil("2027-02-09T05:45Z");
  expect(hub.alerts("U0ANA").slice(5)).toEqual([
    expect.stringMatching(/^⚠️ \*report\* is at risk.*Resolved/s),
  ]);
  expect(hub.alerts()).toHaveLength(6);
  expect(replies(hub)).toEqual([
    expect.stringContaining("Resolved"),
    expect.stringContaining("*report* is at risk"),
  ]);
});

test("another team's quick repairs give no benefit of the doubt", async () => {
  const hub = await afterRepairs("billing");
  expect(await atRisk(hub)).toHaveLength(5);
  expect(hub.alerts("U0ANA")).toHaveLength(6);
});
