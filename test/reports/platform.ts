import { PermanentError, pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { HOUR } from "../../src/model/clock.ts";
import type { Run } from "../../src/model/run.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { startTestSignalbox, type TestOptions } from "../support/signalbox.ts";

export const SETTINGS = `
admins: [U0ADMIN]
operators: [S0OPS]
channels: { alerts: C0ALERTS, digest: C0DATA }
digest: { at: "09:00", timezone: UTC }
pools: { warehouse: 2 }
`;

/** A small data platform that starts on Monday 1 March. Tests say which attempts fail, as "pipeline date hour market". */
export async function startPlatform(options: TestOptions = {}) {
  const broken = new Set<string>();
  const flaky = new Set<string>();
  const work = async ({ run, date, slot, partition, attempt, log }) => {
    const words = [run.pipeline, date, slot?.toISOString().slice(11, 13), partition?.key]
      .filter(Boolean)
      .join(" ");
    const isIn = (set: Set<string>) => [...set].some((start) => words.startsWith(start));
    log(`working on ${words}`);
    if (isIn(broken)) throw new PermanentError("connection refused by warehouse-2:5432");
    if (isIn(flaky) && attempt === 1) throw new Error("deadlock detected");
    return { rows: 7 };
  };
  const define = (settings: object) =>
    pipeline(
      settings as any,
      ({ task }) => void task("load", { retries: 1, retryDelay: "0s", pool: "warehouse" }, work),
    );
  const pipelines = [
    define({ name: "ingest", team: "platform", owners: ["U0OWNER"], schedule: "0 1,7,13,19 * * *" }),
    define({ name: "model", team: "ml", schedule: "0 2 * * *", after: [{ pipeline: "ingest", offset: -1 }] }),
    define({ name: "viewership", team: "analytics", schedule: "0 3 * * *", after: ["model"], sla: "06:00" }),
    define({ name: "placement", team: "ops", partitions: "market", schedule: "0 5 * * *" }),
    define({
      name: "invoice",
      team: "finance",
      schedule: "0 4 1 * *",
      after: [{ pipeline: "ingest", offset: -1 }],
    }),
    define({ name: "export" }),
    // In place of the real one, which would sync these markets every five minutes.
    define({ name: "mds-sync", partitions: "market" }),
  ];
  const box = await startTestSignalbox({
    now: "2027-03-01T00:00:00Z",
    pipelines,
    ...options,
    files: { "signalbox.yml": SETTINGS, ...options.files },
  });
  const markets = { "acme-pune": "Asia/Kolkata", "acme-new-york": "America/New_York" };
  for (const [key, timezone] of Object.entries(markets)) {
    const name = key === "acme-pune" ? "Pune" : "New York";
    await putPartition(box.services, SYSTEM, { set: "market", key, timezone, values: { name } });
  }
  /** Stops every six hours, at 04:00, 10:00 and so on: far quicker than stopping at everything that is due. */
  async function passTime(until: string) {
    const step = 6 * HOUR;
    while (box.clock.now() < new Date(until)) {
      const next = Math.floor((+box.clock.now() + 2 * HOUR) / step + 1) * step - 2 * HOUR;
      box.clock.set(new Date(Math.min(next, Date.parse(until))));
      await box.settle();
    }
  }
  return { box, broken, flaky, passTime };
}

/** Counted from the runs themselves, with none of the reports' code. */
export function countOf(runs: Run[]) {
  const inState = (state: string) => runs.filter((run) => run.state === state).length;
  return {
    succeeded: inState("succeeded"),
    failed: inState("failed"),
    cancelled: inState("cancelled"),
    skipped: inState("skipped"),
  };
}
