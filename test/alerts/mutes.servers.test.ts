import { expect, test } from "vitest";
import { reviewOpenIncidents } from "../../src/alerts/tables/incidents/incidents.ts";
import { withAlerts } from "../../src/alerts/work.ts";
import { startHub } from "./hub.ts";

test("mute and unmute answer while a pass over the alerts is under way, and show in the incident after it", async () => {
  const hub = await startHub([{ name: "export" }], { servers: true });
  hub.errors.set("export", "boom");
  await hub.run("export");
  const admin = hub.slack.as("U0ADMIN");
  const duringPass = (line: string, answer: RegExp) =>
    withAlerts(hub.box.services, async (work) => {
      await reviewOpenIncidents(work.tx, work.now);
      await admin.ask(line, answer);
      // As a review does that read the mutes before the command.
      await work.tx.query("update incidents set review_at = null");
    });

  await duringPass("/pipelines mute export 2h everyone", /muted for everyone/);
  await hub.box.settle();
  await expect.poll(hub.alerts).toEqual([expect.stringContaining("Muted until")]);
  await duringPass("/pipelines unmute export everyone", /unmuted/);
  await hub.box.settle();
  await expect.poll(hub.alerts).toEqual([expect.not.stringContaining("Muted until")]);
});
