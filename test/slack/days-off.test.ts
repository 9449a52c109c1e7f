import { expect, onTestFinished, test } from "vitest";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack, textOf } from "../support/slack.ts";

const PIPELINES = `
{ name: trades, schedule: "0 2 * * 1-5", tasks: { load: { script: "true" } } }
---
{ name: positions, after: trades, tasks: { load: { script: "true" } } }
`;

test("a day with no slot is explained, and only a day that has one is offered a backfill", async () => {
  const slack = await startSlack();
  const box = await startTestSignalbox({
    env: slack.env,
    files: { "signalbox.yml": "admins: [U0ADMIN]", "pipelines/all.yml": PIPELINES },
  });
  onTestFinished(() => box.stop().then(() => slack.close()));
  const why = async (date: string) =>
    textOf(await slack.as("U0ADMIN").ask(`/pipelines why positions ${date}`));

  expect(await why("2027-01-30")).toMatch(/has no run on 30 Jan\. It is not scheduled then\. .*history/);
  expect(await why("2027-01-29")).toContain("backfill positions 2027-01-29");
});
