import { expect, onTestFinished, test } from "vitest";
import { openPage } from "../support/browser.ts";
import { startMarketsInSlack } from "./setup.ts";

test("a city is onboarded in the browser, through a failed ingest, its alert and a rerun", async () => {
  const { box, slack, operator, market, query, stop } = await startMarketsInSlack({
    now: "real",
    operator: { now: () => new Date() },
  });
  onTestFinished(stop);
  const { page, errors, close } = await openPage(slack, { as: "U0OPS" });
  onTestFinished(close);
  page.setDefaultTimeout(20_000);
  const failingHour = new Date(Date.now() - 9 * 3_600_000).toISOString().slice(0, 13);
  operator.configure({ intercept: ({ hour }) => (hour === failingHour ? { status: 403 } : undefined) });

  await page.getByRole("textbox", { name: "Message" }).fill("/onboard-city Louisville");
  await page.keyboard.press("Enter");
  const form = page.getByRole("dialog");
  await form.getByLabel("Operator").fill("Acme");
  await form.getByRole("option", { name: /Acme/ }).click();
  await form.getByLabel("Time zone").fill("new y");
  await form.getByRole("option", { name: /New_York/ }).click();
  await form.getByLabel("MDS URL").fill(operator.cityUrl("Louisville"));
  await form.getByLabel("Days of history").fill("2");
  await form.getByLabel("MDS token").fill("mistyped");
  await form.getByRole("button", { name: "Onboard", exact: true }).click();
  await form.getByText(/refused the credentials/).waitFor();
  await form.getByLabel("MDS token").fill(operator.token);
  await form.getByRole("button", { name: "Onboard", exact: true }).click();
  await form.waitFor({ state: "hidden" });

  await page
    .getByText(/Onboarding Louisville/)
    .first()
    .waitFor();
  await page.getByRole("button", { name: "Edit and retry" }).waitFor();
  const [{ id }] = await box.runs("onboard-city");
  const before = await box.tasks(id);
  expect(before["ingest-history"].state).toBe("failed");

  operator.configure({ intercept: undefined });
  operator.requests.length = 0;
  await page.getByRole("navigation").getByText("alerts").click();
  await page
    .getByText(/refused the credentials/)
    .first()
    .waitFor();
  await page
    .getByRole("button", { name: /^Rerun/ })
    .first()
    .click();
  await page
    .getByText(/covering [\d.]+% of trip ends/)
    .first()
    .waitFor();
  await expect.poll(async () => (await box.run(id)).state).toBe("succeeded");
  await page.getByRole("img", { name: /boundary of Louisville/ }).waitFor();

  const after = await box.tasks(id);
  for (const kept of ["check-credentials", "create-market"])
    expect(after[kept].finishedAt).toEqual(before[kept].finishedAt);
  // The first sync reads the last three hours again.
  const resynced = new Date(Date.now() - 5 * 3_600_000).toISOString().slice(0, 13);
  const asked = operator.requests.flatMap(({ hour }) => (hour < resynced ? hour : []));
  expect(asked.sort((a, b) => a.localeCompare(b)).at(-1)).toBe(failingHour);
  expect((await market("acme-louisville")).state).toBe("active");
  expect((await query("select count(distinct hour) from market_trips"))[0].count).toBeGreaterThanOrEqual(48);
  expect([...errors, ...slack.refusals]).toEqual([]);
});
