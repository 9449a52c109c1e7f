import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, afterEach, expect, test } from "vitest";
import { openPage } from "../support/browser.ts";
import { writeFiles } from "../support/signalbox.ts";
import { MARKUP, startConsole } from "./setup.ts";

const LINES = 500_000;
const FAILING = 312_345;
const world = await startConsole({
  "pipelines/watch.yml": `
name: watch
tasks:
  tail: { script: "seq 300; until test -e more; do sleep 0.1; done; seq 301 1000; until test -e end; do sleep 0.1; done" }`,
  "pipelines/export.yml": `
name: export
tasks:
  copy:
    script: >-
      awk 'BEGIN { for (n = 1; n <= ${LINES}; n++)
      if (n == ${FAILING}) print "ERROR row " n " has no customer"; else printf "copied row %089d\\n", n; exit 1 }'`,
});
const { box, slack } = world;
const sandbox = await openPage(slack, { show: "C0ALERTS" });
const problems = [];
sandbox.page.context().setDefaultTimeout(30_000);
sandbox.page.context().on("page", (opened) => {
  opened.on("pageerror", (error) => problems.push(error.message));
  opened.on("console", (note) => /Content Security|Trusted/.test(note.text()) && problems.push(note.text()));
  opened.on(
    "request",
    (request) => /^(http:\/\/127\.0\.0\.1|data):/.test(request.url()) || problems.push(request.url()),
  );
});
afterEach(() => expect([...problems, ...sandbox.errors]).toEqual([]));
afterAll(async () => {
  await sandbox.close();
  await world.stop();
});

/** Clicks a link in Slack, and gives the tab that opens. */
async function follow(name) {
  const opened = sandbox.page.context().waitForEvent("page");
  await sandbox.page.getByRole("link", { name }).last().click();
  return opened;
}
const showInSlack = (show) => sandbox.page.goto(`${slack.url}/#as=U0ADMIN&show=${show}`);

let page;

async function inSight(line) {
  const [row, frame] = [await line.boundingBox(), await page.locator(".lines").boundingBox()];
  return row.y >= frame.y && row.y < frame.y + frame.height;
}

test("an alert leads, through signing in, to the failing line of a 50 MB log", async () => {
  const { id } = await box.finished((await box.trigger("export")).id);
  const turnedAway = await follow("Open in the console");
  await turnedAway.getByText("/pipelines console").waitFor();
  await turnedAway.close();

  await showInSlack("C0GENERAL");
  await slack.as("U0ADMIN").command("/pipelines console");
  page = await follow("Sign in to the console");
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.waitForURL(`${box.url}/console/runs/${id}?task=copy`);
  await page.getByText(/500,00\d lines · 50\.\d MB/).waitFor();
  await page.locator(`[data-line="${LINES}"]`).waitFor();

  await page.getByRole("button", { name: "Find errors" }).click();
  const line = page.locator(".lines .chosen");
  expect(await line.innerText()).toContain(`ERROR row ${FAILING} has no customer`);
  await expect.poll(() => inSight(line)).toBe(true);
  await page.reload();
  await expect.poll(() => inSight(line)).toBe(true);

  await page.locator(".lines").hover();
  const later = page.locator(`[data-line="${FAILING + 700}"]`);
  await expect.poll(() => page.mouse.wheel(0, 2000).then(() => later.count()), { interval: 150 }).toBe(1);
  expect(await page.locator("[data-line]").count()).toBeLessThanOrEqual(600);

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download" }).click();
  let bytes = 0;
  for await (const chunk of await (await download).createReadStream()) bytes += chunk.length;
  expect(bytes).toBe((await world.api("GET", `/v1/runs/${id}/logs/lines?limit=1`)).bytes);
}, 120_000);

test("a running task's log is followed", async () => {
  const { id } = await box.trigger("watch");
  await page.goto(`${box.url}/console/runs/${id}`);
  await expect.poll(() => inSight(page.locator('[data-line="300"]'))).toBe(true);
  await writeFiles(box.dir, { more: "" });
  await expect.poll(() => inSight(page.locator('[data-line="1000"]'))).toBe(true);
  await writeFiles(box.dir, { end: "" });
  await page.locator(".heading").getByText("Succeeded").waitFor();
});

test("markup in a label, a description, an error and a log stays text, as the grid changes by itself", async () => {
  await page.goto(`${box.url}/console`);
  await page.getByRole("button", { name: "ingest, 5 Mar: 1 scheduled, 4 succeeded" }).waitFor();
  await writeFiles(box.dir, { broken: MARKUP });
  await box.moveTo("2027-03-05T13:00:00Z");
  await page.getByRole("button", { name: /^ingest, 5 Mar: .*1 failed/ }).waitFor();
  const failed = (await box.runs("ingest")).find(({ state }) => state === "failed");
  for (const [path, where] of [
    ["", ".list"],
    ["pipelines/ingest", ".note"],
    [`runs/${failed.id}`, ".lines"],
    [`runs/${failed.id}?view=timeline`, ".timeline"],
  ]) {
    await page.goto(`${box.url}/console/${path}`);
    await page.locator(where).getByText(MARKUP).first().waitFor();
    expect(await page.locator("#injected, main img").count()).toBe(0);
  }
  await writeFiles(box.dir, { broken: null });
});

test("the grid leads, by keyboard, to a rerun that is confirmed in Slack", async () => {
  await page.goto(`${box.url}/console?team=data`);
  await page.getByRole("button", { name: /^ingest, 4 Mar/ }).focus();
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Enter");
  expect(await page.getByRole("checkbox", { name: "Select 5 Mar 13:00" }).isChecked()).toBe(true);
  await page.getByRole("button", { name: "Rerun" }).press("Enter");
  await page.getByText("The preview is in your Slack direct messages").waitFor();
  const rerun = async () => (await box.runs("ingest")).filter(({ generation }) => generation > 1);
  expect(await rerun()).toEqual([]);

  await showInSlack("dm");
  await sandbox.page.getByRole("button", { name: "Rerun", exact: true }).last().click();
  await page.bringToFront();
  await page.getByRole("button", { name: "ingest, 5 Mar: 1 scheduled, 5 succeeded" }).waitFor();
  expect(await rerun()).toMatchObject([{ startedBy: "slack:U0ADMIN", state: "succeeded" }]);
});

test("Today and Lineage lead to a pipeline's parents", async () => {
  await page.getByRole("link", { name: "Today" }).click();
  await page
    .getByRole("link", { name: /^ingest \(5 Mar 13:00\): succeeded/ })
    .first()
    .waitFor();
  await page.getByRole("link", { name: "Lineage" }).click();
  await page.getByRole("button", { name: /report/ }).click();
  await page.locator(".panel").getByRole("button", { name: "ingest" }).waitFor();
});

test("onboarding leads to the map", async () => {
  await showInSlack("C0GENERAL");
  const admin = slack.as("U0ADMIN");
  await admin.command("/onboard-city Louisville historyDays=2");
  await admin.submit(await admin.modal(), {
    Operator: "Acme",
    "Time zone": "America/New_York",
    "MDS URL": world.operator.cityUrl("Louisville"),
    "MDS token": world.operator.token,
    Warehouses: "Main depot, 38.25, -85.75",
  });
  const link = sandbox.page.locator('a[href$="/console/markets/acme-louisville"]');
  await link.waitFor();
  const opened = sandbox.page.context().waitForEvent("page");
  await link.click();
  page = await opened;
  const map = page.getByRole("img", { name: "Map of Louisville" });
  await map.locator(".boundary").waitFor();
  await map.locator(".density").first().waitFor();
  expect(await map.locator(".warehouse text").textContent()).toBe("Main depot");
});

test("a map takes its tiles from the server that the settings name", async () => {
  const asked = [];
  const tiles = createServer((request, response) => response.end(void asked.push(request.url)));
  await once(tiles.listen(0, "127.0.0.1"), "listening");
  const map = `map: { tiles: "http://127.0.0.1:${tiles.address().port}/{z}/{x}/{y}.png" }`;
  // A page keeps the policy that it was loaded with.
  await page.goto("about:blank");
  await box.edit({ "signalbox.yml": world.settings + map });
  // The tallies' next pass makes the console read everything afresh.
  await box.advance(60_000);
  await page.goto(`${box.url}/console/markets/acme-louisville`);
  // The tiles that hold 38.25, -85.75 at these zooms.
  const overDepot = ["/11/536/788.png", "/12/1072/1576.png", "/13/2144/3152.png"];
  await expect.poll(() => asked.some((path) => overDepot.includes(path))).toBe(true);
  tiles.close().closeAllConnections();
});
