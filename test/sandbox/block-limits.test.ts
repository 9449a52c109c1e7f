import { expect, test } from "vitest";
import { checkMessageBlocks, checkView } from "../../sandbox/slack/block-kit/surfaces.ts";
import { button, input, modal, option, plain, section } from "./sample-app.ts";

const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));
const letters = (count: number) => "x".repeat(count);
const actions = (...elements: object[]) => ({ type: "actions", elements });
const options = (count: number) => times(count, (index) => option(`o${index}`));
const cell = (text: string) => ({ type: "raw_text", text });
const chart = (categories: string[], labels = categories) => ({
  type: "data_visualization",
  title: "Runs",
  chart: {
    type: "bar",
    axis_config: { categories },
    series: [{ name: "ok", data: labels.map((label) => ({ label, value: 1 })) }],
  },
});
const task = (index: number) => ({ task_id: `t${index}`, title: "Task", status: "pending" });

test.each<[string, number, (size: number) => unknown[]]>([
  ["blocks", 50, (size) => times(size, () => ({ type: "divider" }))],
  ["characters of a section", 3000, (size) => [section(letters(size))]],
  ["characters of a header", 150, (size) => [{ type: "header", text: plain(letters(size)) }]],
  ["fields", 10, (size) => [{ type: "section", fields: times(size, () => plain("f")) }]],
  ["context elements", 10, (size) => [{ type: "context", elements: times(size, () => plain("c")) }]],
  ["buttons in a row", 25, (size) => [actions(...times(size, (index) => button(`b${index}`)))]],
  ["characters on a button", 75, (size) => [actions(button(letters(size)))]],
  ["characters of a button's value", 2000, (size) => [actions(button("Go", { value: letters(size) }))]],
  ["overflow options", 5, (size) => [actions({ type: "overflow", options: options(size) })]],
  ["select options", 100, (size) => [actions({ type: "static_select", options: options(size) })]],
  ["table rows", 100, (size) => [{ type: "table", rows: times(size, () => [cell("a")]) }]],
  ["charts", 2, (size) => times(size, () => chart(["a"]))],
  ["chart categories", 20, (size) => [chart(times(size, String))]],
  ["tasks in a plan", 50, (size) => [{ type: "plan", title: "Plan", tasks: times(size, task) }]],
])("a message may have only so many %s: %i", (_what, limit, blocks) => {
  expect(checkMessageBlocks(blocks(limit))).toEqual(blocks(limit));
  expect(() => checkMessageBlocks(blocks(limit + 1))).toThrow("invalid_blocks");
});

test.each<[string, unknown[], string]>([
  ["empty text", [section("")], "/blocks/0/text/text"],
  ["an empty row of buttons", [actions()], "/blocks/0/elements"],
  ["an unknown block", [{ type: "marquee" }], "/blocks/0/type"],
  ["an unknown property", [{ type: "divider", colour: "red" }], "colour"],
  ["a repeated block id", times(2, () => ({ type: "divider", block_id: "a" })), "used twice"],
  ["a repeated action id", [actions(button("Go"), button("Go"))], "unique"],
  ["an alert", [{ type: "alert", text: plain("Hi") }], "not allowed in a message"],
  ["a number input", [input("N", { type: "number_input", is_decimal_allowed: true })], "not allowed"],
  ["a gap in a chart", [chart(["a", "b"], ["a"])], "one point"],
  ["an empty cell", [{ type: "table", rows: [[cell("")]] }], "/blocks/0/rows/0/0/text"],
  [
    "an initial option not on offer",
    [actions({ type: "static_select", options: options(1), initial_option: option("z") })],
    "initial option",
  ],
  ["too much in all", times(5, () => section(letters(3000))), "msg_blocks_too_long"],
])("a message with %s is refused, saying where", (_what, blocks, reason) => {
  expect(() => checkMessageBlocks(blocks)).toThrow(reason);
});

test.each<[string, object, string]>([
  ["a long title", modal(letters(25), []), "/view/title/text"],
  [
    "an input but no submit",
    modal("A", [input("N", { type: "plain_text_input" })], { submit: undefined }),
    "needs submit",
  ],
  ["a chart", modal("A", [chart(["a"])]), "not allowed in a modal"],
  [
    "two focused inputs",
    modal(
      "A",
      ["A", "B"].map((label) => input(label, { type: "plain_text_input", focus_on_load: true })),
    ),
    "focus_on_load",
  ],
  [
    "too much in all",
    modal(
      "A",
      times(90, () => section(letters(3000))),
    ),
    "view_too_large",
  ],
])("a modal with %s is refused", (_what, view, reason) => {
  expect(() => checkView(view, "modal")).toThrow(reason);
});
