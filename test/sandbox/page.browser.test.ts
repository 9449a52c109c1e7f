import type { App } from "@slack/bolt";
import type { Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { type OpenPage, openPage } from "../support/browser.ts";
import { startSlack, type TestSlack } from "../support/slack.ts";
import { button, input, modal, option, plain, section, startBolt } from "./sample-app.ts";

let slack: TestSlack;
let app: App;
let browser: OpenPage;
let page: Page;

beforeAll(async () => {
  slack = await startSlack({
    manifest: undefined,
    suggestions: [{ command: "/form", description: "Fill in a form", values: { Name: "Sample", Vans: "3" } }],
  });
  app = await startBolt(slack);
  browser = await openPage(slack);
  page = browser.page;
  page.setDefaultTimeout(15_000);
});
afterEach(() => expect(browser.errors).toEqual([]));
afterAll(async () => {
  await browser.close();
  await app.stop();
  await slack.close();
});

const post = (blocks: any[], extra = {}) =>
  app.client.chat.postMessage({ channel: "C0GENERAL", text: "fallback", blocks, ...extra });

test("a suggested command opens a form whose every kind of input reaches the app", async () => {
  const fields = [
    input("Name", { type: "plain_text_input" }),
    input("Vans", { type: "number_input", is_decimal_allowed: false }),
    input("Zone", { type: "external_select" }),
    input("Teams", { type: "multi_static_select", options: [option("Data"), option("Ops")] }),
    input("Owner", { type: "users_select" }),
    input("Where", { type: "conversations_select", default_to_current_conversation: true }),
    input("Extras", { type: "checkboxes", options: [option("Sync"), option("Map")] }),
    input("Speed", { type: "radio_buttons", options: [option("Fast"), option("Slow")] }),
    input("Day", { type: "datepicker" }),
    input("Hour", { type: "timepicker" }),
    input("Cities", { type: "file_input" }),
  ];
  const submitted: any[] = [];
  app.command("/form", async ({ ack, client, command }) => {
    await ack();
    await client.views.open({ trigger_id: command.trigger_id, view: modal("Form", fields) });
  });
  app.options("value", ({ ack }) => ack({ options: [option("Asia/Kolkata")] }));
  app.view("form", async ({ ack, view }) => {
    if (submitted.push(view.state.values) > 1) await ack();
    else await ack({ response_action: "errors", errors: { name: "That name is taken" } });
  });

  await page.getByRole("navigation").getByRole("button", { name: "Fill in a form" }).click();
  await page.keyboard.press("Enter");
  await page.getByLabel("Name").fill("Pune");
  const view_id = slack.as("U0ADMIN").modals[0]!.id;
  await app.client.views.update({ view_id, view: modal("Form", [section("Updated"), ...fields]) });
  await page.getByText("Updated").waitFor();
  await page.getByRole("button", { name: "Fill in sample values" }).click();
  for (const [label, typed, picked] of [
    ["Zone", "kol", "Asia/Kolkata"],
    ["Teams", "op", "Ops"],
    ["Owner", "ana", "analyst"],
  ]) {
    await page.getByLabel(label!).fill(typed!);
    await page.getByRole("dialog").getByRole("option", { name: picked }).click();
  }
  await page.getByLabel("Map").check();
  await page.getByLabel("Slow").check();
  await page.getByLabel("Day").fill("2027-03-05");
  await page.getByLabel("Hour").fill("06:30");
  await page
    .getByLabel("Cities")
    .setInputFiles({ name: "c.csv", mimeType: "text/csv", buffer: Buffer.from("a,b") });
  await page.getByRole("button", { name: "Save" }).click();
  await page.getByText("That name is taken").waitFor();
  await page.getByRole("button", { name: "Save" }).click();
  await page.getByRole("dialog").waitFor({ state: "hidden" });

  expect(submitted[1]).toMatchObject({
    name: { value: { value: "Pune" } },
    vans: { value: { value: "3" } },
    zone: { value: { selected_option: { value: "asia/kolkata" } } },
    teams: { value: { selected_options: [{ value: "ops" }] } },
    owner: { value: { selected_user: "U0ANA" } },
    where: { value: { selected_conversation: "C0GENERAL" } },
    extras: { value: { selected_options: [{ value: "map" }] } },
    speed: { value: { selected_option: { value: "slow" } } },
    day: { value: { selected_date: "2027-03-05" } },
    hour: { value: { selected_time: "06:30" } },
    cities: { value: { files: [{ name: "c.csv", size: 3 }] } },
  });
});

test("a button asks for confirmation first, and an overflow menu sends its option", async () => {
  const actions: any[] = [];
  app.action(/stop|more/, async ({ ack, action }) => {
    actions.push(action);
    await ack();
  });
  const confirm = { text: plain("Really?"), confirm: plain("Do it"), deny: plain("Leave it") };
  const more = { type: "overflow", action_id: "more", options: [option("Logs")] };
  await post([{ type: "actions", elements: [button("Stop", { confirm }), more] }]);

  for (const answer of ["Leave it", "Do it"]) {
    await page.getByRole("button", { name: "Stop" }).click();
    await page.getByRole("button", { name: answer }).click();
  }
  await page.getByRole("button", { name: "More options" }).click();
  await page.getByRole("menuitem", { name: "Logs" }).click();
  await expect
    .poll(() => actions)
    .toMatchObject([{ action_id: "stop" }, { selected_option: { value: "logs" } }]);
});

test("text is formatted as in Slack and never becomes HTML or a script link", async () => {
  const text =
    "*bold* snake_case_name <@U0ANA> &lt;img src=x&gt; <javascript:void(0)|tap> <!date^0^{date_num}|x>";
  await post([section(text), { type: "header", text: plain("<i>plain</i>") }]);
  const message = page.getByRole("article").filter({ hasText: "snake_case_name" });
  expect(await message.innerText()).toContain("bold snake_case_name @analyst <img src=x> tap 1970-01-01");
  expect(await message.locator(".block b").allInnerTexts()).toEqual(["bold"]);
  expect(await message.locator(".block :is(img, a, i)").count()).toBe(0);
});

test("replies open in a thread, where commands are refused", async () => {
  const { ts } = await post([section("Parent")]);
  await post([section("In the thread")], { thread_ts: ts });
  await page.getByRole("link", { name: "1 reply" }).click();
  await page.getByRole("complementary").getByText("In the thread").waitFor();
  await page.getByRole("textbox", { name: "Reply" }).fill("/form");
  await page.keyboard.press("Enter");
  expect(await page.getByRole("alert").innerText()).toContain("threads");
});

test("switching user shows that person's App Home and hides another's private replies", async () => {
  app.event("app_home_opened", async ({ event, client }) => {
    await client.views.publish({
      user_id: event.user,
      view: { type: "home", blocks: [section(`Home of ${event.user}`)] },
    });
  });
  await app.client.chat.postEphemeral({ channel: "C0GENERAL", user: "U0ADMIN", text: "For the admin" });
  await page.getByText("For the admin").waitFor();
  await page.getByLabel("Acting as").selectOption("analyst");
  await page.getByText("For the admin").waitFor({ state: "detached" });
  await page.getByRole("link", { name: "App Home" }).click();
  expect(await page.locator(".home").innerText()).toBe("Home of U0ANA");
});
