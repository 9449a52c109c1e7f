import { expect, onTestFinished, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { cancel } from "../../src/operations/runs/change-run.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack, textOf } from "../support/slack.ts";

const FARM = `
import { defineJobType, z } from "signalbox";
export default defineJobType({
  name: "render",
  schema: z.string(),
  start: async () => ({ state: "running", handle: {} }),
  check: async () => ({ state: "running", handle: {} }),
  nameOf: (_handle, scene) => "render " + scene,
  async cancel(_handle, { settings, checkpoint }) {
    if (settings === "slow") return "stopping";
    if (settings === "hiccup" && checkpoint.value) return "stopped";
    await checkpoint.save("refused once");
    throw new Error("The password was refused");
  },
});`;

const PIPELINES = `
{ name: timed, owners: [U0ANA], tasks: { draw: { render: lyon, timeout: 1m } } }
---
{ name: unowned, tasks: { draw: { render: porto } } }
---
{ name: hiccup, owners: [U0ANA], tasks: { draw: { render: hiccup, timeout: 1m, retries: 1, retryDelay: 1h } } }
---
{ name: slow, owners: [U0ANA], tasks: { draw: { render: slow, timeout: 1m } } }
`;

test("owners hear once of a job that will not stop, and not of one refusal or an ordinary shutdown", async () => {
  const slack = await startSlack();
  const box = await startTestSignalbox({
    env: slack.env,
    files: {
      "signalbox.yml": "channels: { alerts: C0ALERTS }",
      "pipelines/farm.ts": FARM,
      "pipelines/all.yml": PIPELINES,
    },
  });
  onTestFinished(() => box.stop().then(() => slack.close()));
  async function wait(...steps: number[]) {
    for (const minutes of steps) await box.advance(minutes * MINUTE).then(box.settle);
  }
  for (const name of ["timed", "hiccup", "slow"]) await box.trigger(name);
  const unowned = await box.trigger("unowned");
  await box.settle();
  await cancel(box.services, SYSTEM, { runId: unowned.id });

  await wait(1, 1, 3, 3);
  expect(slack.messages("U0ANA").map(textOf)).toEqual([
    expect.stringMatching(/timed.*`draw` timed out.*render lyon.*The password was refused/s),
  ]);
  expect(slack.messages("C0ALERTS").map(textOf)).toEqual([
    expect.stringMatching(/unowned.*`draw` was cancelled.*render porto/s),
  ]);

  await box.restart();
  await wait(1, 31);
  expect(slack.messages("U0ANA").slice(1).map(textOf)).toEqual([expect.stringMatching(/render slow/)]);
  expect(slack.messages("C0ALERTS")).toHaveLength(1);
  expect(slack.refusals).toEqual([]);
});
