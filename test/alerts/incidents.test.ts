import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { actorKey, SYSTEM } from "../../src/model/permissions.ts";
import { HOUR, MINUTE } from "../../src/model/clock.ts";
import { listIncidents } from "../../src/operations/alerts/incidents.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { type Hub, isAnswer, openHub } from "./hub.ts";

let hub: Hub;
const plain = [
  "twice",
  "raced",
  "muted",
  "unmended",
  "hostile",
  "sorted",
  "guarded",
  "marked",
  "different",
  "closed",
];

beforeAll(async () => {
  hub = await openHub([
    { name: "export", owners: ["U0OWNER"], runbook: "https://wiki.example.com/export", retries: 1 },
    { name: "flaky", retries: 2 },
    { name: "sync", partitions: "depot" },
    {
      name: "paged",
      alerts: {
        escalate: [
          { after: "15m", to: ["S0ONCALL"] },
          { after: "1h", to: ["U0ADMIN"] },
        ],
      },
    },
    ...plain.map((name) => ({ name, owners: ["U0OWNER"] })),
  ]);
});
afterAll(() => hub.close());
afterEach(() => expect(hub.slack.refusals).toEqual([]));

const about = (name: string, channel = "C0ALERTS") =>
  hub.slack.messages(channel).filter((one) => textOf(one).includes(`*${name}*`));
const threadOf = (name: string, channel?: string) => hub.slack.thread(about(name, channel)[0]!).map(textOf);

async function fail(name: string, error = "connection refused by warehouse-2:5432") {
  hub.errors.set(name, error);
  await hub.run(name);
  return about(name).at(-1)!;
}

async function pass(milliseconds: number) {
  await hub.box.advance(milliseconds);
  await hub.box.settle();
}

test("a failure alerts after its last retry, and Rerun resolves the same message", async () => {
  expect(await fail("export")).toBeUndefined();
  await pass(MINUTE);
  const [alert] = about("export");
  expect(textOf(alert!)).toMatch(
    /🔴 \*export\* failed.*<@U0OWNER>\n`load` failed 2 times: .*connection refused by warehouse-2:5432/,
  );
  expect(textOf(alert!)).toContain("<https://wiki.example.com/export|Runbook>");
  expect(buttonsOf(alert!)).toEqual(["Rerun", "Acknowledge", "Logs"]);
  expect(about("export", "U0OWNER")).toHaveLength(1);

  const owner = hub.slack.as("U0OWNER");
  await owner.click(alert!, "Logs");
  await expect
    .poll(() => [...owner.modals, ...hub.slack.ephemerals("U0OWNER")].map(textOf).join())
    .toContain("connection refused");
  await hub.mend("export");
  await expect.poll(() => textOf(alert!)).toContain("Resolved: *export* recovered");
  expect(threadOf("export")).toEqual([expect.stringContaining("Resolved after")]);
});

test("a task that fails twice and then succeeds alerts nobody", async () => {
  let tries = 0;
  hub.errors.set("flaky", () => (++tries < 3 ? "hiccup" : undefined));
  await hub.run("flaky");
  await pass(MINUTE);
  await pass(MINUTE);
  expect(await hub.box.runs("flaky")).toMatchObject([{ state: "succeeded" }]);
  expect([tries, about("flaky")]).toEqual([3, []]);
});

test("failures of one kind across partitions are one incident, resolved only when each has recovered", async () => {
  const keys = ["north", "south", "east"];
  for (const [index, key] of keys.entries()) {
    await putPartition(hub.box.services, SYSTEM, { set: "depot", key });
    hub.errors.set(
      `sync/${key}`,
      `HTTP 503 from https://feed.example.com/${key}?page=${index} for ${key} after ${index}.5 s`,
    );
    await hub.run("sync", key);
  }
  expect(about("sync")).toHaveLength(1);
  await expect
    .poll(() => textOf(about("sync")[0]!))
    .toContain("3 runs have failed this way, in east, north and south");

  await pass(MINUTE);
  for (const key of keys) hub.errors.delete(`sync/${key}`);
  await hub.run("sync", "north");
  await hub.run("sync", "south");
  await expect.poll(() => textOf(about("sync")[0]!)).toContain("2 of 3 have recovered");
  await hub.run("sync", "east");
  expect(textOf(about("sync")[0]!)).toMatch(/Resolved.*3 failed runs were not rerun/s);
});

test("a failed task alerts without waiting for the run's other branches, and only once", async () => {
  await hub.box.edit({
    "pipelines/wide.yml": "name: wide\ntasks: { quick: { script: 'exit 1' }, slow: { event: slow } }",
  });
  await hub.run("wide");
  expect([about("wide").length, (await hub.box.runs("wide"))[0]!.state]).toEqual([1, "running"]);
  await hub.finish("slow");
  expect([about("wide").length, threadOf("wide")]).toEqual([1, []]);
});

test("another kind of error is another incident", async () => {
  await fail("different", "HTTP 401 from the vendor");
  await fail("different", "HTTP 500 from the vendor");
  expect(about("different").map(textOf)).toEqual([
    expect.stringContaining("Cause: credentials"),
    expect.stringMatching(/Second time this week.*Cause: outside service/s),
  ]);
});

test("two clicks on Rerun make one rerun, and its failure stays in the thread", async () => {
  const alert = await fail("twice");
  const stale = structuredClone(alert);
  const owner = hub.slack.as("U0OWNER", "C0ALERTS");
  await Promise.all([owner.click(stale, "Rerun"), owner.click(stale, "Rerun")]);
  await expect
    .poll(async () => (await hub.box.runs("twice"))[0])
    .toMatchObject({ generation: 2, state: "failed" });
  await owner.click(stale, "Rerun");
  await owner.reply(/already/i);
  await hub.box.settle();
  expect(await hub.box.runs("twice")).toMatchObject([{ generation: 2 }]);
  expect(await listIncidents(hub.box.services, SYSTEM, { topic: "twice" })).toHaveLength(1);
  expect(threadOf("twice")).toContainEqual(expect.stringContaining("The rerun of"));
});

test("Acknowledge a moment after the recovery leaves it resolved, and says so", async () => {
  const alert = await fail("raced");
  const stale = structuredClone(alert);
  await hub.mend("raced");
  await pass(1000);
  const owner = hub.slack.as("U0OWNER");
  await owner.click(stale, "Acknowledge");
  await owner.reply(/already resolved/);
  // The rerun itself acknowledges the incident, if it is seen before it ends.
  expect(await listIncidents(hub.box.services, SYSTEM, { topic: "raced" })).toMatchObject([
    { acknowledgedBy: expect.toBeOneOf([null, actorKey(SYSTEM)]), resolvedAt: expect.any(Date) },
  ]);
  expect(textOf(alert)).toContain("Resolved");
});

test("a recovery while muted shows in the message, with no ping", async () => {
  const alert = await fail("muted");
  const owner = hub.slack.as("U0OWNER");
  await owner.click(alert, "Mute");
  await owner.submit(await owner.modal(/For how long/), { "For how long": "2 h" });
  await expect.poll(() => textOf(alert)).toContain("Muted until");
  await pass(25 * MINUTE);
  const pings = hub.slack.pings.length;
  await hub.mend("muted");
  expect(textOf(alert)).toMatch(/Resolved .*after 25 min/);
  await pass(2 * HOUR);
  expect([threadOf("muted"), threadOf("muted", "U0OWNER"), hub.slack.pings.slice(pings)]).toEqual([
    [],
    [],
    [],
  ]);
});

test("what still fails when its mute ends notifies again, once", async () => {
  await fail("unmended");
  await hub.slack.as("U0OWNER").ask("/pipelines mute unmended 2h everyone", /muted for everyone/);
  await pass(2 * HOUR - MINUTE);
  expect(threadOf("unmended")).toEqual([]);
  await pass(MINUTE);
  await pass(HOUR);
  expect(threadOf("unmended")).toEqual([expect.stringMatching(/mute is over.*still failing.*<@U0OWNER>/s)]);
  expect(threadOf("unmended", "U0OWNER")).toHaveLength(1);
});

test("it escalates step by step until the person on call acknowledges", async () => {
  const alert = await fail("paged");
  await pass(14 * MINUTE);
  expect(about("paged", "U0ONCALL")).toEqual([]);
  await pass(MINUTE);
  const page = await hub.slack.message("U0ONCALL", /paged.*nobody had acknowledged/s);
  expect(threadOf("paged")).toEqual([expect.stringContaining("<!subteam^S0ONCALL>")]);
  await hub.slack.as("U0ONCALL").click(page, "Acknowledge");
  await expect.poll(() => textOf(alert)).toContain("Acknowledged by <@U0ONCALL>");
  await pass(HOUR);
  expect(about("paged", "U0ADMIN")).toEqual([]);
});

test("a long trace keeps its head and tail, and pings nobody", async () => {
  const alert = await fail(
    "hostile",
    `<!channel> @here broke\nHEAD ${"<!channel> & frame\n".repeat(1100)}TAIL`,
  );
  expect(textOf(alert)).toMatch(/<!channel> @here broke.*HEAD.*….*TAIL/s);
  expect(hub.slack.pings.filter(({ target }) => ["here", "channel"].includes(target))).toEqual([]);
});

test("an alert whose blocks Slack rejects arrives as plain text", async () => {
  hub.slack.faults.inject(
    "chat.postMessage",
    { error: "invalid_blocks" },
    { times: Infinity, when: (args) => !!args.blocks },
  );
  await fail("closed", "disk full");
  hub.slack.faults.clear();
  expect(hub.alerts().at(-1)).toMatch(/closed.* failed.*disk full/s);
});

test("a person corrects the cause, adds a note and closes it", async () => {
  const alert = await fail("sorted");
  const owner = hub.slack.as("U0OWNER");
  await owner.click(alert, "Cause and note");
  await owner.submit(await owner.modal(/Reports count/), {
    Cause: "Bad or missing data",
    Note: "Vendor sent <!here> nothing",
    Close: true,
  });
  await expect
    .poll(() => textOf(alert))
    .toMatch(/Closed by <@U0OWNER>.*Vendor sent <!here> nothing.*Cause: bad or missing data/s);
  expect(await listIncidents(hub.box.services, SYSTEM, { topic: "sorted" })).toMatchObject([
    { cause: "data", causeSetBy: "slack:U0OWNER" },
  ]);
});

test("someone with no say in a pipeline can neither acknowledge it nor mute it for everyone", async () => {
  const alert = await fail("guarded");
  const member = hub.slack.as("U0MEMBER");
  await member.click(alert, "Acknowledge");
  await member.reply(/Only its owners.*<@U0OWNER>/);
  await member.ask("/pipelines mute guarded everyone", /Only its owners/);
  expect(textOf(alert)).not.toMatch(/Acknowledged|Muted/);
});

test("Mark succeeded settles every failed run of an incident", async () => {
  await fail("marked");
  const alert = await fail("marked");
  const owner = hub.slack.as("U0OWNER");
  await owner.click(alert, "Mark succeeded");
  await owner.click(await owner.reply(/Mark 2 failed runs/), "Mark succeeded");
  await expect.poll(() => textOf(alert)).toContain("Resolved");
  expect(await hub.box.runs("marked")).toMatchObject([{ state: "succeeded" }, { state: "succeeded" }]);
});

test("the list shows what is open, and takes a name in any case or suggests one", async () => {
  const member = hub.slack.as("U0MEMBER");
  const answerTo = async (words: string) =>
    textOf(await member.ask(`/pipelines incidents ${words}`, isAnswer));
  expect(await answerTo("Guarded")).toMatch(/1 open incident.*guarded\* failing since/s);
  expect(await answerTo("export")).toContain("No open incidents for export");
  expect(await answerTo("export all")).toContain("resolved after");
  expect(await answerTo("gaurded")).toContain('Did you mean "guarded"');
});
