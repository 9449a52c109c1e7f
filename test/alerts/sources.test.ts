import { expect, onTestFinished, test, vi } from "vitest";
import { SOURCES } from "../../src/alerts/incidents/sources.ts";
import { openIncident, reviewOpenIncidents } from "../../src/alerts/tables/incidents/incidents.ts";
import { withAlerts } from "../../src/alerts/work.ts";
import { startHub } from "./hub.ts";

test("an incident with no run is announced and resolved on its source's word alone", async () => {
  const hub = await startHub([{ name: "api" }]);
  let recovered = false;
  const none = { subjects: [], unrecoveredSubjects: [], failedOutright: [], partitions: [], unrecovered: [] };
  const counts = { runs: 0, failed: 0, redone: 0, rerunning: 0, failedReruns: 0 };
  const assess = vi.spyOn(SOURCES.failure, "assess").mockImplementation(async (_, { openedAt }) => ({
    details: { ...none, ...counts, run: undefined, held: [], deadlines: [], lastFailedAt: openedAt },
    recovered,
    relapsed: false,
  }));
  onTestFinished(() => assess.mockRestore());
  const labels = { pipeline: "api", task: "", team: undefined };
  const alert = { labels, fingerprint: "a", error: "Disk full", attempts: 0, link: null };

  await withAlerts(hub.box.services, ({ tx, now }) =>
    openIncident(tx, { ...alert, source: "failure", cause: "capacity" }, now),
  );
  await hub.at("2027-02-01T00:31Z");
  expect(hub.alerts()).toEqual([expect.stringContaining("Disk full")]);

  recovered = true;
  await withAlerts(hub.box.services, ({ tx, now }) => reviewOpenIncidents(tx, now));
  await hub.at("2027-02-01T00:32Z");
  expect(hub.thread()).toEqual([expect.stringMatching(/recovered|resolved/i)]);
});
