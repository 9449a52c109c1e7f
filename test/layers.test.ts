import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { importProblem } from "../scripts/layers.js";

test.each([
  ["src/alerts/review.ts", "src/model/run.ts", undefined],
  ["src/alerts/review.ts", "src/scheduler/tables/edges.ts", undefined],
  ["src/model/run.ts", "src/alerts/review.ts", /may not import/],
  ["src/alerts/review.ts", "blocks/text.ts", /may not import/],
  ["blocks/help.ts", "blocks/markets/market.ts", /may not import/],
  ["src/alerts/review.ts", "src/scheduler/rules/snapshot.ts", /from src\/scheduler\/index.ts/],
  ["src/helpers/new.ts", "src/model/run.ts", /in no layer/],
])("the linter's verdict on %s importing %s", (from, to, problem) => {
  expect(importProblem(from, to)).toEqual(problem && expect.stringMatching(problem));
});

test("src has at most 12 folders", () => {
  const entries = readdirSync(new URL("../src", import.meta.url), { withFileTypes: true });
  expect(entries.filter((entry) => entry.isDirectory()).length).toBeLessThanOrEqual(12);
});
