import { expect, onTestFinished, test } from "vitest";
import { openPage } from "../support/browser.ts";
import { startHub } from "./hub.ts";

test("a person subscribes, gets the direct message, and acknowledges and reruns from it", async () => {
  const hub = await startHub([{ name: "ingest-hourly" }, { name: "ingest-daily" }]);
  const channel = await openPage(hub.slack, { as: "U0OPS", show: "C0GENERAL" });
  onTestFinished(channel.close);
  const { page } = channel;
  await page.getByRole("textbox", { name: "Message" }).fill("/subscribe ingest-*");
  await page.keyboard.press("Enter");
  await page.getByText("2 pipelines today").waitFor();

  hub.errors.set("ingest-daily", "connection refused");
  await hub.run("ingest-daily");
  const direct = await openPage(hub.slack, { as: "U0OPS", show: "dm", width: "phone" });
  onTestFinished(direct.close);
  await direct.page.getByText("connection refused").waitFor();
  await direct.page.getByRole("button", { name: "Acknowledge" }).click();
  await direct.page.getByText("Acknowledged by").waitFor();

  hub.errors.clear();
  await direct.page.getByRole("button", { name: "Rerun" }).click();
  await direct.page.getByText("recovered").waitFor();
  expect(await hub.box.runs("ingest-daily")).toMatchObject([
    { state: "succeeded", generation: 2, startedBy: "slack:U0OPS" },
  ]);
  await expect.poll(hub.alerts).toEqual([expect.stringMatching(/Resolved.*Acknowledged by <@U0OPS>/s)]);
});
