import { afterAll, beforeAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { MINUTE, SECOND } from "../../src/model/clock.ts";
import { mark } from "../../src/operations/runs/change-run.ts";
import { type Platform, startAll, startWithSlack } from "../slack/platform.ts";
import { note, send } from "./rig.ts";

const HOLD = "name: hold\nmaxActiveRuns: 100\ntasks: { wait: { event: go } }";

let p: Platform;
beforeAll(async () => {
  p = await startWithSlack({ servers: true, files: { "pipelines/hold.yml": HOLD } });
});
afterAll(() => p.stop());

test("through a 429 and a 500 the alert arrives once, ahead of 100 runs' edits, and each of those ends on its final state", async () => {
  p.slack.workspace.addChannel({ id: "C0BUSY", name: "busy" });
  await startAll(
    p.box,
    "hold",
    Array.from({ length: 100 }, () => ({})),
    (n) => ({ key: `busy-${n}`, channel: "C0BUSY" }),
  );
  await expect.poll(() => p.slack.messages("C0BUSY")).toHaveLength(100);
  await p.box.settle();
  await p.box.advance(MINUTE);

  p.slack.limits.enabled = true;
  p.slack.faults.inject("chat.postMessage", { rateLimit: 30 });
  p.slack.faults.inject("chat.postMessage", { status: 500 });
  await send(p.box, note("urgent", "the warehouse is down"));
  const since = p.slack.calls.length;
  for (const run of await p.box.runs("hold"))
    await mark(p.box.services, SYSTEM, { runId: run.id, state: "succeeded" });
  await p.box.settle();
  await expect
    .poll(() => p.box.services.db.query("select from progress_messages where changed <> rendered"))
    .toEqual([]);
  await p.box.liveUntil(new Date(p.box.clock.now().getTime() + 200 * SECOND));

  const calls = p.slack.calls.slice(since).filter(({ method }) => method.startsWith("chat."));
  expect(calls.slice(0, 3).map(({ method, status }) => `${method} ${status}`)).toEqual([
    "chat.postMessage 500",
    "chat.postMessage 200",
    "chat.update 200",
  ]);
  expect(p.slack.messages("C0ALERTS").filter(({ text }) => text === "the warehouse is down")).toHaveLength(1);
  expect(p.slack.messages("C0BUSY").filter(({ text }) => /· succeeded/.test(text))).toHaveLength(100);
});
