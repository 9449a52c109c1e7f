import { expect, onTestFinished, test } from "vitest";
import { HOUR } from "../../src/model/clock.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";

const settings = (at: string) => `
admins: [U0ADMIN]
channels: { digest: C0DATA }
digest: { at: "${at}", timezone: America/New_York }
`;
const PIPELINE = "name: quiet\nteam: data\ntasks: { one: { script: 'true' } }";

async function startReplicas(now: string, at: string) {
  let clock = { now: () => new Date(now) };
  const slack = await startSlack({
    clock: { now: () => clock.now() },
    users: [{ id: "U0ANA", name: "analyst", timezone: "Asia/Kolkata" }],
  });
  const files = { "signalbox.yml": settings(at), "pipelines/quiet.yml": PIPELINE };
  const one = await startTestSignalbox({ servers: true, now, env: slack.env, files });
  const two = await startTestSignalbox({ share: one });
  clock = one.clock;
  onTestFinished(async () => {
    await two.stop();
    await one.stop();
    await slack.close();
  });
  await one.tick();
  const moveTo = async (time: string | number) => {
    one.clock.set(new Date(time));
    await Promise.all([one.tick(), two.tick()]);
    await expect.poll(() => one.services.db.query("select from outbox where due_at is not null")).toEqual([]);
  };
  const digests = (channel: string) =>
    slack
      .messages(channel)
      .filter(({ text }) => text.startsWith("📋"))
      .map(
        ({ text, ts }) =>
          `${/\w+ \d+ \w+/.exec(text)![0]} at ${new Date(Number(ts) * 1000).toISOString().slice(8, 16)}`,
      );
  return { slack, one, two, moveTo, digests };
}

test.each([
  [
    "skipped",
    "2027-03-13T00:30:00Z",
    "02:30",
    ["Saturday 13 March at 13T07:30", "Sunday 14 March at 14T07:30", "Monday 15 March at 15T06:30"],
  ],
  [
    "repeated",
    "2027-11-06T00:30:00Z",
    "01:30",
    ["Saturday 6 November at 06T05:30", "Sunday 7 November at 07T05:30", "Monday 8 November at 08T06:30"],
  ],
])(
  "two replicas post one digest a day when its time is %s by the clocks, across restarts",
  async (_, start, at, wanted) => {
    const { one, two, moveTo, digests } = await startReplicas(start, at);
    for (let day = 0; day < 3; day++) {
      for (const hour of [4, 5, 6, 7, 8]) {
        await moveTo(Date.parse(start) + (day * 24 + hour) * HOUR);
        if (hour === 7) await (day % 2 ? one : two).restart();
      }
    }
    expect(digests("C0DATA")).toEqual(wanted);
  },
);

test("a subscriber gets theirs at their own local time, and several subscriptions make one", async () => {
  const { slack, moveTo, digests } = await startReplicas("2027-03-02T05:00:00Z", "09:00");
  await slack.as("U0ANA").ask("/subscribe quiet digest");
  await slack.as("U0ANA").ask("/subscribe team:data digest");
  for (const time of ["02T06:00", "02T14:00", "03T03:29", "03T03:30", "03T14:00"])
    await moveTo(`2027-03-${time}Z`);
  expect(digests("U0ANA")).toEqual(["Wednesday 3 March at 03T03:30"]);
  expect(digests("C0DATA")).toEqual(["Tuesday 2 March at 02T14:00", "Wednesday 3 March at 03T14:00"]);
});

test("downtime, a later time in the settings and a clock set back never make two in a day", async () => {
  const { one, two, moveTo, digests } = await startReplicas("2027-03-02T05:00:00Z", "09:00");
  await moveTo("2027-03-02T16:00Z");
  await one.edit({ "signalbox.yml": settings("15:00") });
  await two.app.reload();
  for (const time of ["02T20:00", "02T13:00", "02T21:00", "05T12:00", "05T20:00"])
    await moveTo(`2027-03-${time}Z`);
  expect(digests("C0DATA")).toEqual(["Tuesday 2 March at 02T16:00", "Friday 5 March at 05T20:00"]);
});
