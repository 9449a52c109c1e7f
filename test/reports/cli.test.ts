import { afterAll, beforeAll, expect, test } from "vitest";
import { apiClient } from "../../src/interfaces/cli/client.ts";
import { reportVerbs } from "../../src/interfaces/cli/verbs/reports.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { today } from "../../src/operations/reports/daily.ts";
import { startPlatform } from "./platform.ts";

const { box, broken, passTime } = await startPlatform();
afterAll(() => box.stop());

async function typed(name: string, words: string[] = [], options = {}) {
  const verb = reportVerbs.find((each) => each.name === name)!;
  return (await verb.run({ api: apiClient(box.url, box.token), words, options })).text;
}

beforeAll(async () => {
  broken.add("ingest 2027-03-01 19");
  await passTime("2027-03-02T04:00:00Z");
});

test("today is each market's own date", async () => {
  const board = await today(box.services, SYSTEM, { by: "market" });
  expect([board.date, board.otherDates]).toEqual(["2027-03-02", ["2027-03-01"]]);
  expect(board.rows).toMatchObject([
    { name: "acme-new-york", expected: 1, succeeded: 1 },
    { name: "acme-pune", expected: 1, succeeded: 1 },
  ]);
  expect((await today(box.services, SYSTEM, { market: "new york" })).date).toBe("2027-03-01");
});

test("the command line prints the board, the digest and the report", async () => {
  expect(await typed("today", ["1", "Mar"], { team: "platform", by: "team" })).toBe(
    [
      "2027-03-01: 3 of 4 runs succeeded",
      "",
      "TEAM      EXPECTED  SUCCEEDED  FAILED",
      "platform  4         3          1",
    ].join("\n"),
  );
  expect(await typed("digest")).toMatch(
    /OPEN INCIDENT[^]*ingest .* connection refused[^]*AT RISK[^]*viewership/,
  );
  expect(await typed("report", ["this", "month"])).toMatch(
    /2027-03-01 to 2027-03-02[^]*Infrastructure +1 +1/,
  );
  expect(await typed("report", [], { csv: true })).toMatch(/^pipeline,team,runs,.*\ningest,platform,5,4,1,/);
});
