import { afterAll, beforeAll, expect, test } from "vitest";
import { textOf } from "../support/slack.ts";
import { DATA_PLATFORM, type Platform, startWithSlack } from "./platform.ts";

const MORE = `
name: unowned
after: [archive]
start: 2027-03-03
onUpstreamRerun: ask
tasks: { store: { script: "true" } }
---
name: release
tasks: { sign-off: { approval: { approvers: [S0LEADS] } } }
`;

let p: Platform;
beforeAll(async () => {
  p = await startWithSlack(
    { files: { "pipelines/platform.yml": DATA_PLATFORM, "pipelines/more.yml": MORE } },
    { groups: [{ id: "S0LEADS", handle: "leads", members: ["U0MEMBER"] }] },
  );
  await p.box.settle();
});
afterAll(() => p.stop());

test("a preview says that owners will be told when only those of stale runs are others", async () => {
  expect(textOf(await p.slack.as("U0OWNER").ask("/rerun ingest 4 Mar"))).toContain("owners will be told");
});

test("a preview does not promise to ask owners that a pipeline lacks", async () => {
  const preview = textOf(await p.admin.ask("/rerun archive 4 Mar downstream"));
  expect(preview).toMatch(/unowned.*the alerts channel or the admins will be asked/);
  expect(preview).not.toContain("owners");
});

test("a backfill is not advised for a pipeline that has no dates to fill", async () => {
  expect(textOf(await p.admin.ask("/rerun greet yesterday"))).toMatch(
    /no run on 4 Mar. "\/pipelines history/,
  );
});

test("an approver by group finds the approval in Home, and it leaves Home once answered", async () => {
  await p.box.trigger("release");
  await p.box.settle();
  const member = p.slack.as("U0MEMBER");
  const home = await member.openHome();
  expect(textOf(home)).toContain("Approval needed");
  await member.click(home, "Approve");
  await member.home(/Nothing needs you/);
  await p.admin.ask("/pipelines audit release", /approved `sign-off` of \*release\* \(5 Mar/);
});
