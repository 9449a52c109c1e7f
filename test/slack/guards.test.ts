import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { runsFeature } from "../../commands/runs/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { type Message, textOf } from "../support/slack.ts";
import { DATA_PLATFORM, type Platform, startWithSlack } from "./platform.ts";

// These run in HTTP mode; the other files use Socket Mode.
let p: Platform;
let changes: number;
beforeAll(async () => {
  p = await startWithSlack({ files: { "pipelines/platform.yml": DATA_PLATFORM } }, { mode: "http" });
  await putPartition(p.box.services, SYSTEM, { set: "market", key: "acme-oslo" });
  await p.box.settle();
  changes = await p.audited();
});
afterAll(() => p.stop());

test.each([
  ["/rerun ingset", /no pipeline "ingset". Did you mean "ingest"\?/],
  ["/trigger gret", /Did you mean "greet"\?/],
  ["/rerun ingest 03/05", /Is 03\/05 3 May or 5 Mar\?/],
  ["/rerun ingest 31 Feb", /no such date/],
  ["/rerun ingest 1 Jan", /no run on 1 Jan.*backfill ingest 2027-01-01/],
  ["/rerun ingest downsteam", /Did you mean "downstream"\?/],
  ["/rerun ingest yesteday", /Did you mean "yesterday"\?/],
  ["/rerun ingest from lod", /Did you mean "load"\?/],
  ["/rerun ingest downstream except reprot", /Did you mean "report"\?/],
  ["/rerun ingest tomorrow", /has not started/],
  ["/rerun optimise acme-olso", /no market "acme-olso". Did you mean "acme-oslo"\?/],
  ["/trigger optimise atlantis", /no market "atlantis"/],
  ["/trigger greet citty=Oslo", /Did you mean "city"\?/],
  ["/trigger greet city=New York", /quotes around a value/],
  ["/trigger ingest yesterday", /For a date, use/],
  ["/pipelines lgos ingest", /Did you mean "logs"\?/],
  ["/pipelines pause ingest until whenever", /"whenever" is not a time/],
  ["/pipelines pause ingest for", /not a time/],
  ["/pipelines pause team:dta", /Did you mean "data"\?/],
  ["/pipelines backfill ingest 5 Mar to 1 Mar", /ends .* before it begins/],
  ["/pipelines audit ingset", /Did you mean "ingest"\?/],
])("%s gets a helpful private reply and changes nothing", async (line, help) => {
  const reply = await p.admin.ask(line);
  expect(textOf(reply)).toMatch(help);
  expect(reply.ephemeralTo).toBe("U0ADMIN");
  expect(await p.audited()).toBe(changes);
});

test("a pasted example works, with its backticks and its own slash command", async () => {
  await p.admin.ask("/rerun `/rerun INGEST yesterday —downstream`", /3 runs in 3 pipelines/);
});

test("random text after any verb gets an answer, never a fault, a ping or a change", async () => {
  const piece = fc.oneof(
    fc.string({ unit: "grapheme", minLength: 1, maxLength: 8 }),
    fc.constantFrom(
      "ingest",
      "optimise",
      "greet",
      "from",
      "to",
      "except",
      "because",
      "downstream",
      "03/05",
      "5 Mar",
      "9999-12-31",
      "0000-01-01",
      "25:61",
      "market:",
      "team:",
      "for",
      "99999999999999h",
      "*",
      "“",
      "@channel",
      "<!here>",
      "__proto__",
      "constructor=1",
      "';--",
      "x".repeat(900),
    ),
  );
  const line = fc.tuple(
    fc.constantFrom(...runsFeature.verbs!.map(({ name }) => name)),
    fc.constantFrom("", "ingest", "optimise"),
    fc.array(piece, { maxLength: 4 }),
  );
  const member = p.slack.as("U0MEMBER");
  for (const [verb, name, pieces] of fc.sample(line, { seed: 2027, numRuns: 200 })) {
    const before = p.slack.ephemerals("U0MEMBER").length;
    const typed = `/pipelines ${verb} ${name} ${pieces.join(" ")}`;
    await member.command(typed);
    const answer = () => member.modals[0] ?? p.slack.ephemerals("U0MEMBER")[before];
    await expect.poll(answer, { message: typed, interval: 2 }).toBeDefined();
    expect(textOf(answer()!), typed).not.toMatch(/Something went wrong/);
  }
  expect(p.slack.pings).toEqual([]);
  expect(await p.audited()).toBe(changes);
});

/** A client can send any value for any button. */
function forge(original: Message, action_id: string, value: string): Message {
  const text = { type: "plain_text", text: "Forged" };
  return {
    ...original,
    blocks: [{ type: "actions", block_id: "forged", elements: [{ type: "button", action_id, text, value }] }],
  } as Message;
}

test("forged button values change nothing, whoever sends them", async () => {
  const { id } = (await p.box.runs("ingest"))[0]!;
  const adminsDraft = /"rerun.confirm","value":"([^"]+)"/.exec(
    JSON.stringify((await p.admin.ask("/rerun ingest", /This reruns/)).blocks),
  )![1]!;
  const plausible = [
    adminsDraft,
    JSON.stringify({
      id,
      generation: 1,
      state: "failed",
      slot: "2027-03-01T02:00:00Z",
      kind: "pipeline",
      target: "ingest",
    }),
  ];
  const nonsense = ["{", '{"id":1e99}', '{"id":987654321,"generation":1,"task":"\\u0000"}', "[987654321]"];
  const changing = [
    "run.rerun",
    "run.rerun-all",
    "run.cancel",
    "run.mark",
    "run.logs",
    "progress.cancel",
    "rerun.confirm",
    "rerun.asked",
    "trigger.slot",
    "pause.resume",
  ];
  for (const [who, values] of [
    [p.slack.as("U0MEMBER"), plausible],
    [p.admin, nonsense],
  ] as const) {
    const carrier = await who.ask("/pipelines help");
    for (const action of changing) {
      for (const value of values) {
        await who.click(forge(carrier, action, value), "Forged");
        expect(textOf(await who.reply()), `${action} ${value}`).not.toMatch(/Something went wrong/);
      }
    }
  }
  expect(await p.audited()).toBe(changes);
});

test.each([
  ["no signature", {}],
  [
    "a wrong signature",
    {
      "x-slack-signature": `v0=${"0".repeat(64)}`,
      "x-slack-request-timestamp": String(Math.floor(Date.now() / 1000)),
    },
  ],
])("a request with %s is refused", async (_, headers) => {
  const body = new URLSearchParams({
    command: "/trigger",
    text: "hold",
    user_id: "U0ADMIN",
    channel_id: "C0GENERAL",
    trigger_id: "1",
  });
  expect((await fetch(`${p.box.url}/slack/events`, { method: "POST", headers, body })).status).toBe(401);
  expect(await p.audited()).toBe(changes);
});

test.each(["U0GUEST", "U0OUTSIDER"])("%s may not even look", async (id) => {
  await p.slack.as(id).ask("/pipelines show ingest", /listed under "viewers". Ask <@U0ADMIN>/);
});

test("someone who leaves a user group loses its rights within minutes", async () => {
  const ops = p.slack.as("U0OPS");
  const preview = await ops.ask("/rerun ingest", /This reruns/);
  p.slack.workspace.addGroup({ id: "S0OPS", handle: "ops", members: [] });
  await p.box.advance(5 * MINUTE);
  await ops.click(preview, "Rerun");
  await ops.reply(/Only its owners/);
  expect(await p.audited()).toBe(changes);
});
