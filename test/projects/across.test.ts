import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { lineage } from "../../src/operations/pipelines/lineage.ts";
import { startWithSlack } from "../slack/platform.ts";
import { textOf } from "../support/slack.ts";
import { teamFolder, yaml } from "./setup.ts";

const INGEST = 'script: "test $SIGNALBOX_DATE != 2027-03-05"';
const p = await startWithSlack({
  now: "2027-03-01T00:00:00Z",
  files: yaml("ingest", 'schedule: "0 1 * * *"\nowners: [U0OWNER]', INGEST),
});
afterAll(() => p.stop());
const { box, slack, admin } = p;

test("the forecast, why, lineage and a rerun with downstream all cross three projects", async () => {
  await (
    await teamFolder(box, "ml", yaml("model", "after: [ingest]\nowners: [U0ONCALL]", "wait: 40m"))
  ).deploy();
  const report = yaml("report", 'after: [model]\nowners: [U0ANA]\nsla: "06:00"', "wait: 20m");
  await (await teamFolder(box, "analytics", report)).deploy();
  await box.liveUntil("2027-03-05T01:05:00Z");

  // An hour's work lies in the two other projects, so the fix is due about an hour before the deadline.
  await slack.message("U0ANA", /ingest.* failed.*report/s);
  const [deadline] = await box.services.db.query(
    "select fix_by, incident_id from deadlines where pipeline = 'report' and date = '2027-03-05'",
  );
  expect(deadline.incidentId).not.toBeNull();
  expect(deadline.fixBy.toISOString()).toMatch(/^2027-03-05T(04:[45]\d|05:00)/);

  expect(textOf(await admin.ask("/pipelines why report"))).toMatch(/report.*blocked.*model.*ingest.*failed/s);
  const { edges } = await lineage(box.services, SYSTEM, { pipeline: "report" });
  expect(edges.map(({ from, to }) => `${from} → ${to}`)).toEqual(["model → report", "ingest → model"]);

  const preview = await admin.ask("/rerun ingest 4 Mar downstream");
  expect(textOf(preview)).toMatch(/3 runs in 3 pipelines.*about 1 h/s);
  await admin.click(preview, "Rerun");
  await admin.reply(/Rerun by/);
  await box.liveUntil("2027-03-05T02:30:00Z");
  const reran = (await box.runs()).filter(({ generation }) => generation === 2);
  reran.sort((a, b) => +a.finishedAt - +b.finishedAt);
  expect(reran.map(({ pipeline, date, state }) => [pipeline, date, state])).toEqual(
    ["ingest", "model", "report"].map((pipeline) => [pipeline, "2027-03-04", "succeeded"]),
  );
  for (const owner of ["U0ONCALL", "U0ANA"]) await slack.message(owner, /U0ADMIN.*rer[au]n/is);
});
