import { expect, test } from "vitest";
import { takeNews } from "../../src/alerts/notify/news.ts";
import { deadlineOf, incidentOf } from "./given-incident.ts";
import { at, NOW } from "./given.ts";

const failedAt = (time) => ({ failure: +at(time) });
const recently = failedAt("11:00");
const missed = (pipeline) => ({ deadlines: [deadlineOf(pipeline, "missed")] });

test.each([
  ["a first failure is news", {}, {}, ["failed"]],
  ["a repeat within 12 hours is not", {}, failedAt("00:00:01"), []],
  ["a repeat after 12 hours is", {}, failedAt("00:00"), ["failed-again"]],
  ["a failed rerun is", { failedReruns: 1 }, recently, ["rerun-failed"]],
  ["another within five minutes is not", { failedReruns: 2 }, { ...recently, rerun: +at("11:55:01") }, []],
  ["a missed deadline is", missed("report"), recently, ["missed"]],
  [
    "a dependant's miss after the recovery is",
    { ...missed("report"), resolvedAt: NOW },
    recently,
    ["missed"],
  ],
  ["the recovered pipeline's own miss is not", { ...missed("source"), resolvedAt: NOW }, recently, []],
])("at noon, %s", (_, incident, said, kinds) => {
  const ledger = { told: {}, said: { ...said } };
  const take = () => takeNews(incidentOf(incident), undefined, ledger, +NOW).map(({ kind }) => kind);
  expect(take()).toEqual(kinds);
  expect(take(), "nothing is news twice").toEqual([]);
});
