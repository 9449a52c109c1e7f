import { afterAll, expect, test } from "vitest";
import { message, section } from "../../blocks/layout.ts";
import { table } from "../../blocks/native.ts";
import { note, send } from "../outbox/rig.ts";
import { textOf } from "../support/slack.ts";
import { startWithSlack } from "./platform.ts";

const platform = await startWithSlack();
const { slack, box } = platform;
afterAll(() => platform.stop());

test("a long list is never folded", async () => {
  const list = Array.from({ length: 20 }, (_, index) => `task ${index}`).join("\n");
  await send(box, note("list", "", { message: message("Tasks", [section(list)]) }));
  expect(textOf(await slack.message("C0ALERTS", "task 0"))).toBe(list);
});

test("every column of a table wraps, so that a phone shows the last one", () => {
  const { column_settings } = table(["Run", "State", "Note"], [["5 Mar", "Failed", "stale"]]);
  expect(column_settings?.map(({ is_wrapped }) => is_wrapped)).toEqual([true, true, true]);
});
