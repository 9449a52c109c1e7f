import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, beforeEach, describe, expect, test } from "vitest";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { startMarketsInSlack } from "./setup.ts";

const { box, slack, operator, api, onboard, market, query, stop } = await startMarketsInSlack();
const [ops, admin, member] = ["U0OPS", "U0ADMIN", "U0MEMBER"].map((id) => slack.as(id));
let boston;
beforeEach(() => (boston ??= onboard("Boston", { vans: 1 })));
afterAll(stop);
afterEach(() => {
  operator.configure({ intercept: undefined, auth: "token" });
  expect(slack.refusals).toEqual([]);
});

const fields = (city, more = {}) => ({
  City: city,
  Operator: "Acme",
  "Time zone": "America/New_York",
  "MDS URL": operator.cityUrl(city),
  "MDS token": operator.token,
  "Days of history": "1",
  ...more,
});

async function open(person, command, match = /Vans/) {
  await person.command(command);
  return person.modal(match);
}

async function shown(pattern) {
  await box.settle();
  await box.advance(5_000);
  return slack.message("C0GENERAL", pattern);
}

/** Holds the feed's answers back until the returned function is called. */
function holdFeed(matches = (_request) => true) {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  operator.configure({ intercept: (request) => (matches(request) ? held : undefined) });
  return release;
}

describe("two people with the same form open", () => {
  const bothEdit = () => Promise.all([ops, admin].map((one) => open(one, "/pipelines markets edit boston")));

  test("keep each other's changes to a market", async () => {
    const [first, second] = await bothEdit();
    await ops.submit(first, { Shifts: "06:00" });
    await admin.submit(second, { Vans: "4" });
    expect(await market("acme-boston")).toMatchObject({ shifts: ["06:00"], vans: 4 });
  });

  test("are warned when both changed one field, and the second may then save over it", async () => {
    const [first, second] = await bothEdit();
    await ops.submit(first, { Vans: "5", Shifts: "07:00" });
    await admin.submit(second, { Vans: "6", "Van capacity": "30" });
    const warned = await admin.modal(/Vans.*while this form was open.*5/s);
    expect(await market("acme-boston")).toMatchObject({ vans: 5, vanCapacity: null });
    await admin.submit(warned);
    expect(await market("acme-boston")).toMatchObject({ vans: 6, vanCapacity: 30, shifts: ["07:00"] });
  });

  test("keep each other's changes when one of them updates through /onboard-city", async () => {
    const form = await open(ops, "/onboard-city acme-boston");
    await api("PATCH", "/v1/markets/boston", { shifts: "08:00" });
    await ops.submit(form, { Vans: "8" });
    const preview = await ops.modal(/Vans: 6 → 8/);
    expect(textOf(preview)).not.toMatch(/Shifts: |History: /);
    await ops.submit(preview);
    await box.settle();
    expect(await market("acme-boston")).toMatchObject({ vans: 8, shifts: ["08:00"] });
  });

  test("do not recompute away a boundary that the other has just uploaded", async () => {
    const [first, second] = await Promise.all(
      [ops, admin].map((one) => open(one, "/pipelines markets boundary boston", /GeoJSON file/)),
    );
    const area = JSON.stringify((await market("acme-boston")).boundary);
    await ops.submit(first, { file: ops.upload("area.geojson", area) });
    await admin.submit(second);
    await admin.modal(/while this form was open/);
    expect((await market("acme-boston")).boundaryFacts.source).toBe("uploaded");
  });
});

describe("a market's page", () => {
  test("shows what its own Edit saved", async () => {
    const page = await ops.ask("/pipelines markets show boston", /acme-boston/);
    await ops.click(page, "Edit");
    await ops.submit(await ops.modal(/Edit Boston/), { Vans: "11" });
    await expect.poll(() => textOf(page)).toMatch(/Vans:\* 11/);
  });

  test("offers a member only what a member may do", async () => {
    expect(buttonsOf(await member.ask("/pipelines markets show boston", /acme-boston/))).toEqual(["GeoJSON"]);
    expect(buttonsOf(await member.ask("/pipelines markets", /1 market/))).toEqual(["Show"]);
    await member.ask("/pipelines markets retire boston", /Only operators and admins/);
  });

  test("is asked for when an action names no market", async () => {
    await ops.click(await ops.ask("/pipelines markets edit", /Which market/), "Edit");
    expect((await ops.modal(/Vans/)).title.text).toBe("Edit Boston");
  });

  test("promises no sync while someone else's pause still holds it", async () => {
    for (const person of [ops, admin])
      await person.ask("/pipelines markets pause boston", new RegExp(`${person.id}> paused`));
    await ops.ask("/pipelines markets resume boston", /resumed.*still paused.*U0ADMIN/s);
    await box.advance(5_000);
    await admin.ask("/pipelines markets resume boston", /U0ADMIN> resumed.*next sync/s);
  });

  test("brings a retired market back with one button, and the city's name fills the form in", async () => {
    await api("POST", "/v1/markets/boston/retire");
    expect(JSON.stringify(await open(ops, "/onboard-city Boston"))).toContain(operator.cityUrl("Boston"));
    await ops.click(await ops.ask("/pipelines markets show boston", /Retired/), "Bring back");
    await shown(/brought back \*Boston/);
    expect((await market("acme-boston")).state).toBe("active");
  });

  test("deletes a market after asking", async () => {
    await onboard("Bostn");
    await api("POST", "/v1/markets/bostn/retire");
    await ops.click(await ops.ask("/pipelines markets delete bostn", /cannot be undone/), "Delete");
    await shown(/deleted \*Bostn/);
    expect((await market("acme-bostn")).error.code).toBe("not_found");
  });
});

describe("/onboard-city", () => {
  test("marks the field when a slow feed's check fails, says so in the title, and keeps what was typed", async () => {
    const release = holdFeed();
    const form = await open(ops, "/onboard-city");
    await ops.submit(form, fields("Albany"));
    release({ status: 404 });
    await ops.modal(/404/);
    expect(form.title.text).toBe("⚠️ Check MDS URL");
    const below = form.blocks[form.blocks.findIndex(({ block_id }) => block_id === "mdsUrl") + 1];
    for (const block of [form.blocks[0], below, form.blocks.at(-1)])
      expect(JSON.stringify(block)).toMatch(/404/);

    operator.configure({ intercept: undefined });
    await ops.submit(form);
    await shown(/Albany.*Show market/s);
  });

  test("starts nothing if it is cancelled while the feed is checked", async () => {
    const release = holdFeed();
    await ops.submit(await open(ops, "/onboard-city"), fields("Newark"));
    await ops.closeModal();
    await sleep(100);
    release();
    await ops.reply(/Newark.*not onboarded/);
    expect(await query("select from runs where params->>'city' = 'Newark'")).toEqual([]);
  });

  test.each([
    ["OAuth2 client id and secret", "tokenUrl", { clientId: "id", clientSecret: "secret" }],
    ["Login call", "loginUrl", { fields: "password: secret" }],
  ])("blames an unreachable sign-in of %s on its own field", async (label, field, more) => {
    const gone = await startSampleOperator();
    await gone.close();
    await ops.choose(await open(ops, "/onboard-city"), "Sign in with", label);
    const { "MDS token": _, ...others } = fields("Dayton", { ...more, [field]: `${gone.origin}/token` });
    const form = await ops.modal((view) => !textOf(view).includes("MDS token"));
    expect((await ops.submit(form, others)).errors).toEqual({
      [field]: expect.stringMatching(/Could not reach/),
    });
  });

  test("asks whether a new URL is the same feed", async () => {
    await onboard("Miami", { mdsUrl: operator.cityUrl("Tampa") });
    const { boundary } = await market("acme-miami");
    await ops.submit(await open(ops, "/onboard-city acme-miami"), { "MDS URL": operator.cityUrl("Miami") });
    const preview = await ops.modal(/same feed/);
    expect((await ops.submit(preview)).errors).toHaveProperty("sameFeed");
    await ops.submit(preview, { sameFeed: "no" });
    await box.settle();
    expect((await market("acme-miami")).boundary).not.toEqual(boundary);
  });

  test("leaves no twin and no incident when a retry corrects the city's name", async () => {
    holdFeed(({ hour }) => hour === "2027-03-05T03")({ status: 401 });
    await ops.submit(await open(ops, "/onboard-city"), fields("Atlantta"));
    const failed = await shown(/Atlantta.*Edit and retry/s);
    operator.configure({ intercept: undefined });
    const offered = buttonsOf(failed);
    await ops.click(failed, "Edit and retry");
    await ops.submit(await ops.modal(/Vans/), { City: "Atlanta" });
    await shown(/Atlanta.*Show market/s);
    await box.advance(60_000);
    expect(await query("select key from markets where key like 'acme-atl%'")).toEqual([
      { key: "acme-atlanta" },
    ]);
    expect(await query("select from incidents where resolved_at is null")).toEqual([]);
    expect(offered.filter((label) => label.startsWith("Rerun"))).toEqual([]);
  });

  test("names the city when its run is cancelled", async () => {
    const release = holdFeed(({ hour }) => hour === "2027-03-05T03");
    await ops.submit(await open(ops, "/onboard-city"), fields("Buffalo"));
    await ops.click(await slack.message("C0GENERAL", /Onboarding Buffalo.*Cancel/s), "Cancel");
    const told = await slack.message("C0GENERAL", /<@U0OPS> cancelled/).finally(release);
    expect(textOf(told)).toMatch(/buffalo/i);
  });
});
