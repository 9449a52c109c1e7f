import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { input, modal, search, textBox } from "../../blocks/forms.ts";
import { section } from "../../blocks/layout.ts";
import { trial } from "./trial-feature.ts";
import { Refusal } from "../../src/model/errors.ts";
import { startWithSlack } from "./platform.ts";

const platform = await startWithSlack();
const { slack, admin } = platform;
afterAll(() => platform.stop());

const ids = Array.from({ length: 60 }, (_, index) => `box-${index}`);
const longForm = ids.map((id) => input(id, id, textBox(), { optional: true, hint: "é".repeat(200) }));

/** Opens a form of the test's own through the real listeners. */
async function open(blocks, onSubmit) {
  trial.view = onSubmit;
  const trigger = slack.state.views.issueTrigger({ user: admin.id, channel: "C0GENERAL", fromModal: false });
  return slack.state.views.open(
    trigger,
    modal({ title: "Trial", callbackId: "trial", submit: "Go", blocks }),
  );
}

const longView = () =>
  modal({ title: "Long", blocks: [...ids.map(() => section("é".repeat(500))), section("The end")] });

test("a view too large for an acknowledgement still follows a submitted form", async () => {
  await admin.submit(await open([section("Ready?")], async () => longView()));
  expect(await admin.modal("The end")).toMatchObject({ title: { text: "Long" } });
});

test("a long form that is refused as a whole comes back with what was typed", async () => {
  const form = await open(longForm, async () => {
    throw new Refusal("conflict", "Not today.");
  });
  await admin.submit(form, { "box-59": "kept" });
  expect((await admin.modal("Not today")).entries["box-59"]).toEqual({ "box-59": "kept" });
});

test("a long form whose handler is slow comes back with what was typed", async () => {
  const form = await open(longForm, async () => {
    await sleep(2400);
    throw new Refusal("invalid", "Wrong.", { "box-59": "Wrong." });
  });
  await admin.submit(form, { "box-59": "kept" });
  expect((await admin.modal("Wrong")).entries["box-59"]).toEqual({ "box-59": "kept" });
});

test("errors for every field of a long form each reach their field", async () => {
  const form = await open(longForm, async () => {
    throw new Refusal("invalid", "Wrong.", Object.fromEntries(ids.map((id) => [id, "語".repeat(500)])));
  });
  expect(Object.keys((await admin.submit(form)).errors)).toEqual(ids);
});

test("a picker offers as many long options as an acknowledgement holds, the first ones first", async () => {
  const long = "語".repeat(70);
  trial.options = () => ids.map((value) => ({ label: long, value, description: long }));
  const form = await open([input("pick", "Pick", search("trial"))], async () => {});
  const offered = (await admin.search(form, "Pick", "")).map(({ value }) => value);
  expect(offered.length).toBeGreaterThan(30);
  expect(offered).toEqual(ids.slice(0, offered.length));
});
