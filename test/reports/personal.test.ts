import { afterAll, beforeAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { editIncident } from "../../src/operations/alerts/incidents.ts";
import { openHub, type Hub } from "../alerts/hub.ts";
import { textOf } from "../support/slack.ts";

let hub: Hub;

beforeAll(async () => {
  hub = await openHub([
    { name: "feed", schedule: "0 3 * * *", team: "feeds" },
    { name: "model", schedule: "0 3 * * *", after: ["feed"], team: "ml" },
    { name: "export", schedule: "0 22 * * *" },
    { name: "abandoned", owners: ["U0OWNER"] },
  ]);
  await hub.follow("U0ANA", "*", "digest");
  for (const topic of ["team:ml", "exp*"]) await hub.follow("U0OWNER", topic, "digest");
  await hub.follow("U0MEMBER", "export", "success");
  for (const name of ["feed", "abandoned"]) hub.errors.set(name, "boom");
  await hub.run("abandoned");
  await hub.at("2027-02-01T03:00Z");
  await hub.at("2027-02-01T09:00Z");
});
afterAll(() => hub.close());

const digestsOf = (reader: string) => hub.slack.messages(reader).filter(({ text }) => text.startsWith("📋"));

test("a digest of everything names no filter", () => {
  expect(textOf(digestsOf("U0ANA")[0]!)).not.toMatch(/ · \*( |\n)/);
});

test("a personal digest has what its reader's Home has, and its buttons keep its filter", async () => {
  const [digest] = digestsOf("U0OWNER");
  expect(textOf(digest!)).toMatch(/Needs you.*abandoned/s);
  const owner = hub.slack.as("U0OWNER");
  await owner.click(digest!, "Today");
  const board = await owner.reply(/expected/);
  expect(textOf(board)).toMatch(/team:ml or exp\*.*2 runs expected/s);
  await owner.click(board, "By team");
  expect(textOf(await owner.reply(/Team/))).toContain("2 runs expected");
  await owner.click(digest!, "This week");
  await owner.reply(/so far · team:ml or exp\*/);
});

test("the chart says how long a bar is, and shows blocked runs", () => {
  const { title, chart } = digestsOf("U0ANA")[0]!.blocks.find(
    ({ type }) => type === "data_visualization",
  ) as any;
  expect([title, chart.series.map(({ name }) => name)]).toEqual([
    "Runs, 2 hours to a bar (UTC)",
    ["Failed", "Blocked"],
  ]);
});

test("Home leaves every time of day to Slack, so that they share the reader's format", async () => {
  expect(JSON.stringify(await hub.slack.as("U0ADMIN").openHome())).toMatch(/next <!date/);
});

test("adding the digest to a subscription in the afternoon starts with tomorrow's", async () => {
  await hub.at("2027-02-01T11:00Z");
  await hub.follow("U0MEMBER", "export", "digest");
  await hub.at("2027-02-01T11:05Z");
  expect(digestsOf("U0MEMBER")).toEqual([]);
});

test("the next digest says what was fixed after the last, and a closed incident is not a recovery", async () => {
  await hub.at("2027-02-01T12:00Z");
  await hub.mend("feed");
  await editIncident(hub.box.services, SYSTEM, { id: 1, close: true });
  await hub.at("2027-02-02T09:00Z");
  expect(textOf(digestsOf("U0ANA")[1]!)).toMatch(
    /Fixed:\* 1 incident resolved in 9 h \(feed\)\n\*Closed without a fix:\* abandoned/,
  );
  expect(digestsOf("U0MEMBER")).toHaveLength(1);
});

test("reports and lists call a closed incident closed, and leave it out of the time to recover", async () => {
  const admin = hub.slack.as("U0ADMIN");
  expect(textOf(await admin.ask("/pipelines report"))).toMatch(
    /Incidents:\* 2 \(1 closed without a fix\)\n\*Median time to recover:\* 9 h.*abandoned: closed after/s,
  );
  expect(textOf(await admin.ask("/pipelines incidents abandoned all"))).toContain("closed after");
  expect(
    await hub.box.services.db.query("select seconds_to_recover from reporting.incidents order by id"),
  ).toEqual([{ secondsToRecover: null }, { secondsToRecover: 9 * 3600 }]);
});
