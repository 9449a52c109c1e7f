import { expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { backfill } from "../../src/operations/reruns/rerun.ts";
import { start } from "../scheduling/world.ts";

const PUBLISH = `name: publish
schedule: "0 2 * * 1-5"
start: 2027-02-04
tasks:
  copy: { when: "{{ isLatest }}", otherwise: skip-run, script: "true" }
`;

test("isLatest holds until the next slot comes, and for a run that has no slot", async () => {
  // A Sunday, so Friday's period is over but its run is still the latest.
  const box = await start({ files: { "pipelines/publish.yml": PUBLISH }, now: "2027-02-07T12:00Z" });
  await box.settle();
  await backfill(box.services, SYSTEM, { pipeline: "publish", from: "2027-02-01", to: "2027-02-01" });
  await box.trigger("publish");
  await box.settle();
  expect((await box.runs("publish")).map((run) => `${run.date.slice(5)} ${run.state}`).sort()).toEqual([
    "02-01 skipped",
    "02-04 skipped",
    "02-05 succeeded",
    "02-07 succeeded",
    "02-08 scheduled",
  ]);
});
