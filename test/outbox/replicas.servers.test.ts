import { afterAll, beforeAll, expect, test } from "vitest";
import { SECOND } from "../../src/model/clock.ts";
import { claim, FAILURES_AHEAD } from "../../src/platform/tables/outbox/slack-claims.ts";
import { deliver } from "../../src/interfaces/slack/sender/deliver.ts";
import { enqueue } from "../../src/platform/outbox/enqueue.ts";
import { URGENT_LANE } from "../../src/model/message.ts";
import { markSent } from "../../src/platform/tables/outbox/sending.ts";
import { type Platform, startWithSlack } from "../slack/platform.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { textOf } from "../support/slack.ts";
import { note, send } from "./rig.ts";

let p: Platform;
let other: TestSignalbox;
beforeAll(async () => {
  p = await startWithSlack({ servers: true });
  other = await startTestSignalbox({ share: p.box });
});
afterAll(async () => {
  await other.stop();
  await p.stop();
});

const texts = (channel: string) => p.slack.messages(channel).map(textOf);

/** Claims a new message as a sender does, before any other can. */
const beginSending = (text: string, more = {}) =>
  p.box.services.db.transaction(async (tx) => {
    await enqueue(p.box.services, tx, [note(text, text, more)]);
    return (await claim(tx, URGENT_LANE, p.box.clock.now()))[0]!;
  });

async function finishSending(row) {
  const { services, clock } = p.box;
  await markSent(services.db, row, await deliver(services, row), clock.now());
}

test("two replicas post each message once, and end it on its newest state", async () => {
  const channels = ["C0ALERTS", "C0GENERAL", "U0ANA", "U0OPS"];
  const states = (state: string) =>
    Array.from({ length: 60 }, (_, n) => note(`both:${n}`, `${n} ${state}`, { to: channels[n % 4]! }));
  await Promise.all([send(p.box, ...states("open")), send(other, ...states("open"))]);
  await Promise.all([send(p.box, ...states("done")), other.tick()]);
  await expect
    .poll(() => channels.flatMap(texts).sort())
    .toEqual(
      states("done")
        .map(({ message }) => message!.text)
        .sort(),
    );
});

test("a Retry-After that one replica got holds the other too", async () => {
  p.slack.faults.inject("chat.postMessage", { rateLimit: 30 });
  await send(p.box, note("held:1", "first", { to: "C0DATA" }));
  await send(other, note("held:2", "second", { to: "C0DATA" }));
  expect(texts("C0DATA")).toEqual([]);
  await other.advance(30 * SECOND);
  await expect.poll(() => texts("C0DATA").sort()).toEqual(["first", "second"]);
});

test("a replica that died between posting and recording it leaves no duplicate", async () => {
  const { services } = p.box;
  const row = await beginSending("posted once", { key: "orphan", to: "C0ANALYTICS" });
  await deliver(services, row);
  await services.db.query("update outbox set lease_until = now() - interval '1 second' where key = 'orphan'");
  await send(other, note("orphan", "and then edited", { to: "C0ANALYTICS" }));
  await expect.poll(() => texts("C0ANALYTICS")).toEqual(["and then edited"]);
});

test("progress waits for an alert that another replica is sending, and goes on even if that replica dies", async () => {
  const { services } = p.box;
  const ending = (text: string) => note(text, text, { to: "C0BEHIND", priority: "final" });
  p.slack.workspace.addChannel({ id: "C0BEHIND", name: "behind" });

  const row = await beginSending("on its way");
  await send(other, ending("first"));
  expect(texts("C0BEHIND")).toEqual([]);
  await finishSending(row);
  await other.tick();
  await expect.poll(() => texts("C0BEHIND")).toEqual(["first"]);

  await beginSending("abandoned");
  await send(other, ending("second"));
  await services.db.query(
    "update outbox set lease_until = now() - interval '1 second' where key = 'abandoned'",
  );
  await other.tick();
  await expect.poll(() => texts("C0BEHIND")).toEqual(["first", "second"]);
  expect(texts("C0ALERTS").at(-1)).toBe("abandoned");
});

test.each([
  ["a message that is no alert", "normal", 0],
  ["an alert that keeps failing", "alert", FAILURES_AHEAD],
] as const)("progress does not wait while %s is being sent", async (key, priority, failures) => {
  const row = await beginSending(key, { priority });
  await p.box.services.db.query("update outbox set failures = $1 where key = $2", [failures, key]);
  await send(other, note(`beside ${key}`, `beside ${key}`, { to: "C0GENERAL", priority: "final" }));
  await expect.poll(() => texts("C0GENERAL")).toContain(`beside ${key}`);
  expect(texts("C0ALERTS")).not.toContain(key);
  await finishSending(row);
});
