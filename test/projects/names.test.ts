import { expect, onTestFinished, test } from "vitest";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";
import { outputsOf, teamFolder } from "./setup.ts";

test("a deploy gets the server's environment, is refused for an unknown name, and follows its team afterwards", async () => {
  const slack = await startSlack();
  const teams = (owner: string) => ({ "signalbox.yml": `teams: { ml: { owners: ["${owner}"] } }` });
  const box = await startTestSignalbox({
    files: teams("@oncall"),
    env: { ...slack.env, SIGNALBOX_ENV: "staging" },
  });
  onTestFinished(async () => {
    await box.stop();
    await slack.close();
  });
  const model = (owner: string) => ({
    "pipelines/model.yml": `name: model
owners: ${owner}
alerts: { channel: "{{ vars.channel }}" }
tasks:
  train: { script: 'echo "\\"$SCHEMA\\"" > "$SIGNALBOX_OUTPUT"', env: { SCHEMA: "{{ vars.schema }}" } }`,
  });
  const team = await teamFolder(box, "ml", {
    "signalbox.yml": `project: ml
defaults: { team: ml }
vars: { schema: ml, channel: "#alerts" }
environments: { staging: { vars: { schema: stg, channel: "#data" } } }`,
  });
  await expect(team.deploy(model("nobody@example.com"))).rejects.toThrow(/model.yml:2: No active member/);
  expect(await team.cli("diff")).toMatchObject({
    code: 1,
    err: expect.stringMatching(/model.yml:2: No active member/),
  });
  await team.write(model('"@member"'));
  expect((await team.cli("diff")).code).toBe(0);
  expect((await box.services.engine.catalog()).slackIds.has("@member")).toBe(false);
  await team.deploy(model("analyst@example.com"));
  const registered = async () => (await box.services.engine.catalog()).pipelines.get("model");
  expect(await registered()).toMatchObject({ owners: ["U0ANA", "S0ONCALL"], alerts: { channel: "C0DATA" } });
  expect(await outputsOf(box, "model")).toEqual({ train: "stg" });

  await team.write(model("[analyst@example.com, U0OPS]"));
  expect((await team.cli("diff")).out).toContain("Owners to tell: U0OPS, analyst@example.com");

  await box.edit(teams("@member"));
  expect((await registered()).owners).toEqual(["U0ANA", "U0MEMBER"]);
});
