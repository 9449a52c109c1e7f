import type { View } from "@slack/web-api";
import { checkboxes, datePicker, home, input, modal, search, select, textBox } from "./forms.ts";
import {
  actions,
  button,
  context,
  divider,
  header,
  message,
  option,
  overflow,
  picture,
  section,
} from "./layout.ts";
import type { Message } from "../src/model/message.ts";
import { chart, table } from "./native.ts";
import { codeBlock, dateTime, md } from "./text.ts";

// One of each shape that Signalbox sends, for `doctor` to try on Slack itself. No handler has these action ids.

const CHOICES = ["One", "Two"].map((label) => ({ label, value: label }));
const SQUARE =
  '<svg xmlns="http://www.w3.org/2000/svg" width="120" height="60"><rect width="120" height="60" fill="#1f2a37"/></svg>';

const text = [
  header("A test from signalbox doctor"),
  section(
    md`*Text*, at ${dateTime(new Date(0), "UTC")}\n${codeBlock("A line of a log")}`,
    button("Beside", "sample"),
  ),
  divider(),
  context("It is removed in a moment."),
  actions(
    button("Confirmed", "sample", "value", { style: "danger", confirm: "This does nothing." }),
    overflow("sample", CHOICES),
    search("sample"),
  ),
];

const sample = (blocks: Parameters<typeof message>[1]): Message =>
  message("A test from signalbox doctor", [section("A test from signalbox doctor"), blocks]);

export const SAMPLE_MESSAGES = {
  "text and buttons": message("A test from signalbox doctor", text),
  table: sample([table(["Run", "State"], [["5 Mar", "succeeded"]])]),
  chart: sample([
    chart({ title: "Runs", categories: ["Mon", "Tue"], series: [{ name: "Runs", values: [1, 2] }] }),
  ]),
};

export const SAMPLE_PICTURE = sample([picture(SQUARE, "A dark rectangle")]);

export const SAMPLE_VIEWS: Record<string, View> = {
  form: modal({
    title: "A test",
    submit: "Submit",
    blocks: [
      input("text", "Text", textBox({ initial: "Text", multiline: true }), {
        hint: "A hint",
        optional: true,
      }),
      input("select", "Select", select(CHOICES, "One"), { dispatch: true }),
      input("search", "Search", search("sample", { initial: "One" })),
      input("many", "Many", { type: "multi_external_select", min_query_length: 0 }),
      input("ticks", "Ticks", checkboxes(CHOICES, ["One"])),
      input("radios", "Radios", { type: "radio_buttons", options: CHOICES.map(option) }),
      input("date", "Date", datePicker("2027-03-05")),
      input("file", "File", { type: "file_input", max_files: 1 }),
    ],
  }),
  "App Home": home(text),
};
