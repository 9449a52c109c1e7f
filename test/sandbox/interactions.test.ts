import type { App } from "@slack/bolt";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { buttonsOf, startSlack, type TestSlack, textOf } from "../support/slack.ts";
import { button, input, modal, option, plain, section, startBolt } from "./sample-app.ts";

let slack: TestSlack;
let app: App;
let now: number;

async function start(options = {}) {
  now = Date.parse("2027-03-05T09:00:00Z");
  slack = await startSlack({ manifest: undefined, clock: { now: () => new Date(now) }, ...options });
  app = await startBolt(slack);
}

async function openModal(view: ReturnType<typeof modal>) {
  app.command("/open", async ({ ack, client, command }) => {
    await ack();
    await client.views.open({ trigger_id: command.trigger_id, view });
  });
  await slack.as("U0ADMIN").command("/open");
  return slack.as("U0ADMIN").modal();
}

afterEach(async () => {
  await app.stop();
  await slack.close();
});

describe.each(["socket", "http"])("in %s mode", (mode) => {
  beforeEach(() => start({ mode }));

  test("a command arrives as Slack would escape it, and only its sender sees the reply", async () => {
    app.command("/echo", ({ ack, command }) => ack(command.text));
    const reply = await slack.as("U0ANA").ask("/echo a<b & @operator #data etl.py");
    expect(reply.text).toBe("a&lt;b &amp; <@U0OPS|operator> <#C0DATA|data> <http://etl.py|etl.py>");
    expect(reply.ephemeralTo).toBe("U0ANA");
    expect(slack.state.messages.visibleTo("U0ADMIN")).toEqual([]);
  });

  test("a click can replace the ephemeral message it was on", async () => {
    app.command("/ask", ({ ack }) =>
      ack({ text: "Sure?", blocks: [{ type: "actions", elements: [button("Yes", { value: "7" })] }] }),
    );
    app.action("yes", async ({ ack, respond, action, body }) => {
      await ack();
      await respond({ text: `${(action as any).value}, message sent: ${"message" in body}` });
    });
    const ana = slack.as("U0ANA");
    const question = await ana.ask("/ask");
    expect(buttonsOf(question)).toEqual(["Yes"]);
    await ana.click(question, "Yes");
    expect(await ana.reply()).toBe(question);
    expect(textOf(question)).toBe("7, message sent: false");
  });

  test("a form is checked by the client, then by the app, and closes once accepted", async () => {
    const submitted: any[] = [];
    app.options("value", ({ ack, options }) => ack({ options: [option(`${options.value}`, "picked")] }));
    app.view("city", async ({ ack, view }) => {
      submitted.push(view.state.values);
      if (submitted.length > 1) await ack();
      else await ack({ response_action: "errors", errors: { name: "Taken" } });
    });
    const form = await openModal(
      modal("City", [
        input("Name", { type: "plain_text_input" }),
        input("Vans", { type: "number_input", is_decimal_allowed: false, initial_value: "2" }),
        input("Zone", { type: "external_select" }),
        input("Extras", { type: "checkboxes", options: [option("Sync")] }, true),
        input("List", { type: "file_input" }, true),
      ]),
    );
    const admin = slack.as("U0ADMIN");

    expect(Object.keys((await admin.submit(form, { Vans: 1.5 })).errors!)).toEqual(["name", "vans", "zone"]);
    expect(submitted).toEqual([]);
    const values = { Name: "Pune", Vans: 3, Zone: "Asia/Kolkata", List: admin.upload("a.csv", "x,y") };
    expect(await admin.submit(form, values)).toEqual({ errors: { name: "Taken" } });
    expect(await admin.submit(form)).toEqual({});

    expect(admin.modals).toEqual([]);
    expect(submitted[1]).toMatchObject({
      name: { value: { value: "Pune" } },
      vans: { value: { value: "3" } },
      zone: { value: { selected_option: { value: "picked" } } },
      extras: { value: { selected_options: [] } },
    });
    const url = submitted[1].list.value.files[0].url_private;
    const headers = { authorization: `Bearer ${slack.env.SLACK_BOT_TOKEN}` };
    expect(await (await fetch(url, { headers })).text()).toBe("x,y");
    expect(await (await fetch(url)).text()).toContain("Sign in");
  });

  test("opening the App Home sends an event, which can be repeated with the same id", async () => {
    const seen: unknown[] = [];
    app.event("app_home_opened", async ({ event, body, client }) => {
      seen.push(body.event_id);
      await client.views.publish({ user_id: event.user, view: { type: "home", blocks: [section("Hello")] } });
    });
    slack.faults.repeatNextDelivery();
    expect(textOf(await slack.as("U0ANA").openHome())).toBe("Hello");
    await expect.poll(() => slack.callsTo("views.publish")).toHaveLength(2);
    expect(seen).toEqual([seen[0], seen[0]]);
  });
});

describe("Slack's rules", () => {
  test("a late acknowledgement times out, and its trigger id has expired", async () => {
    await start({ ackTimeoutMs: 50 });
    const trigger = new Promise<string>((resolve) =>
      app.command("/slow", async ({ command }) => resolve(command.trigger_id)),
    );
    await expect(slack.as("U0ANA").command("/slow")).rejects.toThrow("operation_timeout");
    const opening = app.client.views.open({ trigger_id: await trigger, view: modal("Late", []) });
    await expect(opening).rejects.toThrow("expired_trigger_id");
  });

  test("a trigger id opens one modal, and a stack holds three", async () => {
    await start();
    app.view("step", ({ ack }) => ack({ response_action: "push", view: modal("Step", []) }));
    const admin = slack.as("U0ADMIN");
    await admin.submit(await openModal(modal("Step", [])));
    await admin.submit(await admin.modal());
    await expect(admin.submit(await admin.modal())).rejects.toThrow("push_limit_reached");
    await admin.closeModal();
    expect(admin.modals).toHaveLength(2);

    const trigger_id = slack.callsTo("views.open")[0]!.args.trigger_id as string;
    await expect(app.client.views.open({ trigger_id, view: modal("Again", []) })).rejects.toThrow(
      "exchanged_trigger_id",
    );
  });

  test("an update keeps values whose ids are unchanged, and refuses a stale hash", async () => {
    await start();
    const fields = (initial_value: string, second: string) =>
      ["Name", second].map((label) => input(label, { type: "plain_text_input", initial_value }));
    const { id, hash } = await openModal(modal("Form", fields("old", "A")));
    const update = { view_id: id, hash, view: modal("Form", fields("new", "B")) };
    const { view } = await app.client.views.update(update);
    expect((view as any).state.values).toMatchObject({
      name: { value: { value: "old" } },
      b: { value: { value: "new" } },
    });
    await expect(app.client.views.update(update)).rejects.toThrow("hash_conflict");
  });

  test("an error for a block that is not an input is refused", async () => {
    await start();
    app.view("form", ({ ack }) => ack({ response_action: "errors", errors: { missing: "No" } }));
    const form = await openModal(modal("Form", [{ type: "header", text: plain("Hi") }]));
    await expect(slack.as("U0ADMIN").submit(form)).rejects.toThrow("invalid_response");
  });

  test("a response URL works five times, for thirty minutes", async () => {
    await start();
    const responders: any[] = [];
    app.command("/x", async ({ ack, respond }) => {
      responders.push(respond);
      await ack();
    });
    await slack.as("U0ANA").command("/x");
    await slack.as("U0ANA").command("/x");
    for (let use = 1; use <= 5; use++) await responders[0](`reply ${use}`);
    await expect(responders[0]("sixth")).rejects.toThrow();
    now += 31 * 60_000;
    await expect(responders[1]("late")).rejects.toThrow();
    expect(slack.refusals.map(({ error }) => error)).toEqual(["used_url", "expired_url"]);
  });

  test("an app that is asked to refresh its socket keeps getting commands; a dropped one does not", async () => {
    await start();
    app.command("/ping", ({ ack }) => ack("pong"));
    slack.refreshSockets();
    await expect.poll(() => slack.callsTo("apps.connections.open")).toHaveLength(2);
    await expect.poll(async () => (await slack.as("U0ANA").ask("/ping")).text).toBe("pong");
    slack.dropSockets();
    await expect(slack.as("U0ANA").command("/ping")).rejects.toThrow("not connected");
  });
});
