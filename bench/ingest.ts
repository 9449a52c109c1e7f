// Onboards one city from an unthrottled sample operator in another process, and times reading its history.
//   npx tsx bench/ingest.ts [--days 180] [--records 2000000] [--version 1.2]
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import type { MdsVersion } from "../src/markets/mds/versions.ts";
import { SYSTEM } from "../src/model/permissions.ts";
import { isFinalRun } from "../src/model/run.ts";
import { SAMPLE_TOKEN, startSampleOperator } from "../sandbox/mds/operator.ts";

const RECORDS_PER_TRIP = 3.2;

const { values } = parseArgs({
  options: {
    days: { type: "string", default: "180" },
    records: { type: "string", default: "2000000" },
    version: { type: "string", default: "1.2" },
  },
});
const days = Number(values.days);

async function serveOperator(): Promise<void> {
  const tripsPerHour = Math.ceil(Number(values.records) / RECORDS_PER_TRIP / (days * 24));
  const operator = await startSampleOperator({ tripsPerHour, versions: [values.version as MdsVersion] });
  process.once("disconnect", () => void operator.close());
  process.send?.(operator.cityUrl("Louisville"));
}

async function measure(): Promise<void> {
  const { peakMemoryMb, withSignalbox } = await import("./market-rig.ts");
  const { getRun } = await import("../src/operations/runs/runs.ts");
  const { trigger } = await import("../src/operations/runs/trigger.ts");
  const operator = fork(import.meta.filename, process.argv.slice(2));
  const [mdsUrl] = (await once(operator, "message")) as [string];
  await withSignalbox(async (services) => {
    const params = {
      city: "Louisville",
      operator: "Sample",
      timezone: "America/New_York",
      mdsUrl,
      mdsToken: SAMPLE_TOKEN,
      historyDays: days,
    };
    const { run } = await trigger(services, SYSTEM, { pipeline: "onboard-city", params });
    const memoryBeforeMb = peakMemoryMb();
    let ingestMemoryMb = 0;
    let state = await getRun(services, SYSTEM, run.id);
    const task = (name: string): (typeof state.tasks)[number] =>
      state.tasks.find((each) => each.name === name)!;
    while (!isFinalRun(state.run.state)) {
      if (!task("ingest-history").finishedAt) ingestMemoryMb = peakMemoryMb();
      await sleep(250);
      state = await getRun(services, SYSTEM, run.id);
    }
    if (state.run.state !== "succeeded")
      throw new Error(`The onboarding ${state.run.state}: ${state.run.reason}`);

    const seconds = (name: string): number =>
      (Number(task(name).finishedAt) - Number(task(name).startedAt)) / 1000;
    const [stored] = await services.db.query<{ records: number }>(
      "select (select count(*) from market_trips) + (select count(*) from market_events) as records",
    );
    const { records } = stored!;
    const ingestSeconds = seconds("read-first-days") + seconds("ingest-history");
    console.log({
      version: values.version,
      days,
      records,
      ingestSeconds,
      recordsPerSecond: Math.round(records / ingestSeconds),
      boundarySeconds: seconds("assign-boundary"),
      memoryBeforeMb,
      ingestMemoryMb,
      peakMemoryMb: peakMemoryMb(),
    });
  }).finally(() => operator.disconnect());
}

await (process.send ? serveOperator() : measure());
