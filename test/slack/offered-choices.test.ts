import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { textOf } from "../support/slack.ts";
import { startWithSlack } from "./platform.ts";

const PIPELINES = `
name: mine
owners: [U0MEMBER]
tasks: { go: { script: "true" } }
---
name: theirs
owners: [U0OWNER]
tasks: { go: { script: "true" } }
`;

const platform = await startWithSlack({ files: { "pipelines/all.yml": PIPELINES } });
const { box, slack } = platform;
const member = slack.as("U0MEMBER");
afterAll(() => platform.stop());

test.each([
  ["/rerun", "form.rerun", ["mine"]],
  ["/pipelines cancel", "form.cancel", ["mine"]],
  ["/trigger", "trigger", ["mine"]],
  ["/pipelines logs", "form.logs", ["mds-sync", "mine", "onboard-city", "theirs"]],
])("the form of %s offers the pipelines that it would accept", async (line, id, names) => {
  await member.command(line);
  const form = await member.modal((view) => view.callback_id === id);
  expect((await member.search(form, "Pipeline", "")).map(({ value }) => value)).toEqual(names);
});

test("only someone who may cancel a run is asked which one", async () => {
  await pause(box.services, SYSTEM, { kind: "pipeline", target: "theirs" });
  for (const _again of [1, 2]) await box.trigger("theirs");
  await slack.as("U0OWNER").ask("/pipelines cancel theirs", /Which one/);
  const answer = textOf(await member.ask("/pipelines cancel theirs"));
  expect(answer).toContain("U0OWNER");
  expect(answer).not.toContain("Which one");
});
