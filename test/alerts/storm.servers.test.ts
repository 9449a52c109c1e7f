import { expect, onTestFinished, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { SECOND } from "../../src/model/clock.ts";
import { acknowledge } from "../../src/operations/alerts/incidents.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { triggerMany } from "../../src/operations/runs/trigger.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { textOf } from "../support/slack.ts";
import { startHub, type Hub } from "./hub.ts";

async function withReplica(hub: Hub) {
  const replica = await startTestSignalbox({ share: hub.box });
  onTestFinished(() => replica.stop());
  return replica;
}

test("two schedulers that see the same deadlines and failures send one message for each", async () => {
  const names = ["a", "b", "c", "d", "e"];
  const hub = await startHub(
    names.flatMap((name) => [
      { name: `late-${name}`, schedule: "0 1 * * *", sla: "1h", waits: true },
      { name: `failing-${name}`, schedule: "0 2 * * *" },
    ]),
    { servers: true },
  );
  const replica = await withReplica(hub);
  for (const name of names) hub.errors.set(`failing-${name}`, "boom");
  for (const time of ["01:00", "02:00", "02:01"]) {
    hub.box.clock.set(new Date(`2027-02-01T${time}Z`));
    await Promise.all([hub.box.settle(), replica.settle()]);
  }
  await expect
    .poll(() =>
      hub
        .alerts()
        .map((text) => /\*(.*?)\*/.exec(text)![1])
        .sort(),
    )
    .toEqual([...names.map((name) => `failing-${name}`), ...names.map((name) => `late-${name}`)]);
  expect(hub.thread()).toEqual([]);
});

test("an acknowledgement that races the recovery on another replica never leaves it open", async () => {
  const hub = await startHub([{ name: "job" }], { servers: true });
  const replica = await withReplica(hub);
  for (let id = 1; id <= 8; id++) {
    hub.errors.set("job", "boom");
    await hub.run("job");
    await replica.settle();
    await Promise.all([
      hub.mend("job"),
      acknowledge(replica.services, SYSTEM, id),
      acknowledge(hub.box.services, SYSTEM, id),
    ]);
    await expect.poll(() => hub.alerts().filter((text) => text.includes("Resolved"))).toHaveLength(id);
  }
  expect(hub.alerts()).toHaveLength(8);
});

test(
  "500 failures in a minute from 5 causes, under Slack's rate limits, tell 200 subscribers once for each cause",
  { timeout: 300_000 },
  async () => {
    const causes = ["billing", "geocode", "ingest", "payouts", "weather"];
    const users = Array.from({ length: 200 }, (_, index) => ({
      id: `U1S${index}`,
      name: `subscriber-${index}`,
    }));
    const hub = await startHub(
      [...causes.map((name) => ({ name })), { name: "watched", progress: "C0DATA", waits: true }],
      { servers: true, slack: { users, rateLimits: true } },
    );
    const { box, slack } = hub;
    const drain = async () => {
      await expect
        .poll(
          async () => {
            // Edits that can wait are paced in real time, which the test's clock does not move.
            await box.services.db.query("update progress_allowance set spent_until = now()");
            await box.advance(5 * SECOND);
            return box.services.db.query("select key from outbox where due_at is not null limit 3");
          },
          { timeout: 200_000, interval: 1 },
        )
        .toEqual([]);
    };
    for (const { id } of users) await hub.follow(id, "*");
    for (const name of causes) hub.errors.set(name, `${name} is down`);
    await triggerMany(
      box.services,
      SYSTEM,
      Array.from({ length: 10 }, () => ({ pipeline: "watched" })),
    );
    await box.settle();
    await drain();

    const before = slack.calls.length;
    for (let wave = 0; wave < 10; wave++) {
      await triggerMany(
        box.services,
        SYSTEM,
        causes.flatMap((pipeline) => Array.from({ length: 10 }, () => ({ pipeline }))),
      );
      await box.settle();
      await hub.finish("watched");
      await box.advance(6 * SECOND);
    }
    await drain();

    const failed = (await box.runs()).filter(({ state }) => state === "failed");
    expect(failed).toHaveLength(500);
    expect(hub.alerts()).toEqual(Array(5).fill(expect.stringContaining("100 runs have failed")));
    const progress = slack.messages("C0DATA");
    expect(progress.map(textOf)).toEqual(Array(10).fill(expect.stringContaining("✅")));
    const sent = slack.calls.slice(before).filter(({ status }) => status === 200);
    const lastAlert = sent.findLastIndex(
      ({ method, args }) => method === "chat.postMessage" && args.channel === "C0ALERTS",
    );
    expect(lastAlert).toBeLessThan(
      sent.findIndex(({ method, args }) => method === "chat.update" && args.channel === "C0DATA"),
    );

    hub.errors.clear();
    await rerun(box.services, SYSTEM, { runIds: failed.map(({ id }) => id) });
    await box.settle();
    await drain();
    for (const place of ["C0ALERTS", ...users.map(({ id }) => id)]) {
      expect(
        hub
          .alerts(place)
          .map((text) => /Resolved: \*(\w+)\*/.exec(text)?.[1] ?? text)
          .sort(),
      ).toEqual(causes);
    }
    expect(users.flatMap(({ id }) => hub.thread(id))).toEqual([]);
    expect(slack.calls.some(({ status }) => status === 429)).toBe(true);
  },
);
