import { expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { startHub } from "./hub.ts";

test("an incident of several markets is muted until the first of their mutes ends", async () => {
  const escalate = { after: "15m", to: ["U0ONCALL"] };
  const hub = await startHub([{ name: "sync", partitions: "depot", alerts: { escalate } }], {
    now: "2027-02-01T01:00Z",
  });
  const lengths = { east: "8h", north: "1h", south: "5h" };
  hub.errors.set("sync", "boom");
  for (const key of Object.keys(lengths)) {
    await putPartition(hub.box.services, SYSTEM, { set: "depot", key });
    await hub.run("sync", key);
  }
  for (const [key, length] of Object.entries(lengths))
    await hub.slack
      .as("U0ADMIN")
      .ask(`/pipelines mute market:${key} ${length} everyone`, /muted for everyone/);

  await hub.at("2027-02-01T01:59Z");
  expect(hub.alerts()).toEqual([expect.stringMatching(/Muted until 1 Feb 02:00/)]);
  expect([hub.thread(), hub.alerts("U0ONCALL")]).toEqual([[], []]);
  await hub.at("2027-02-01T02:00Z");
  expect(hub.alerts()).toEqual([expect.not.stringContaining("Muted until")]);
  expect(hub.thread().join()).toContain("mute is over");
  expect(hub.alerts("U0ONCALL")).toHaveLength(1);
});
