import { expect, onTestFinished, test, vi } from "vitest";
import { BOT_SCOPES } from "../../src/platform/slack/scopes.ts";
import { createSlack } from "../../src/interfaces/slack/service.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";

test("the log names a missing scope and a refused app token, without waiting for them to matter", async () => {
  const slack = await startSlack({ scopes: BOT_SCOPES.filter((scope) => scope !== "files:write") });
  const box = await startTestSignalbox({
    roles: ["scheduler"],
    env: { ...slack.env, SLACK_APP_TOKEN: "xapp-revoked" },
  });
  const warn = vi.spyOn(box.services.log, "warn").mockImplementation(() => {});
  const error = vi.spyOn(box.services.log, "error").mockImplementation(() => {});
  const service = createSlack(box.services, { serves: true });
  onTestFinished(async () => {
    await service.stop();
    await box.stop();
    await slack.close();
  });
  await service.start();
  await expect.poll(() => warn.mock.calls.join()).toContain("lacks the scopes files:write.");
  await expect.poll(() => error.mock.calls.join()).toContain("refuses SLACK_APP_TOKEN (invalid_auth)");
});
