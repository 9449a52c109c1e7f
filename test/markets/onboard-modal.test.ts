import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, describe, expect, test } from "vitest";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { startMarketsInSlack, tablesHolding, zoneOf } from "./setup.ts";

const TOKEN = "tok+a/b=123";
const { box, slack, operator, market, query, stop } = await startMarketsInSlack({
  operator: { token: TOKEN },
});
const ops = slack.as("U0OPS");
afterAll(stop);
afterEach(async () => {
  operator.configure({ intercept: undefined, auth: "token" });
  while (ops.modals.length > 0) await ops.closeModal();
  expect(slack.refusals).toEqual([]);
});

const fields = (city, more = {}) => ({
  City: city,
  Operator: "Acme",
  "Time zone": zoneOf(city),
  "MDS URL": operator.cityUrl(city),
  "MDS token": TOKEN,
  "Days of history": "1",
  ...more,
});
const onboardings = async () => (await box.runs("onboard-city")).length;

async function openForm(text = "") {
  await ops.command(`/onboard-city ${text}`);
  return ops.modal(/MDS URL/);
}

/** Progress messages are paced by the clock, which stands still in tests. */
async function shown(pattern) {
  await box.settle();
  await box.advance(5_000);
  return slack.message("C0GENERAL", pattern);
}

describe("one city", () => {
  test("mistakes are shown beside their fields, and nothing is made", async () => {
    const gone = await startSampleOperator();
    await gone.close();
    const form = await openForm();
    const submit = async (more) =>
      (await ops.submit(form, fields("Louisville", { Shifts: "", Vans: "", ...more }))).errors;
    expect(await submit({ "MDS token": "wrong" })).toEqual({
      token: expect.stringMatching(/refused the credentials/),
    });
    expect(await submit({ "MDS URL": gone.cityUrl("Louisville") })).toEqual({
      mdsUrl: expect.stringMatching(/Could not reach .*refused the connection/),
    });
    expect(await submit({ Shifts: "dawn", Vans: "some" })).toEqual({
      shifts: expect.stringMatching(/not a time/),
      vans: expect.stringMatching(/whole number/),
    });
    expect(await onboardings()).toBe(0);
    expect(await query("select from markets union all select from secrets")).toEqual([]);
  });

  test("a member who is no operator is told who can help", async () => {
    const member = slack.as("U0MEMBER");
    await member.command("/onboard-city");
    await expect
      .poll(() => [...member.modals, ...slack.ephemerals("U0MEMBER")].map(textOf).join())
      .toMatch(/Only operators and admins/);
  });

  test("while the database takes seconds the modal opens at once, and a submission delivered twice makes one city", async () => {
    const locked = box.services.db.transaction(async (tx) => {
      await tx.query("lock table markets");
      await sleep(3_200);
    });
    await sleep(50);
    await ops.command("/onboard-city Louisville");
    expect(textOf(await ops.modal())).not.toMatch(/MDS URL/);
    await locked;
    const form = await ops.modal(/MDS URL/);
    slack.faults.repeatNextDelivery();
    await ops.submit(
      form,
      fields("Louisville", { Warehouses: "Main depot, 38.25, -85.75", Shifts: "06:00, 14:00" }),
    );
    await expect.poll(onboardings).toBe(1);

    const progress = await shown(/GeoJSON/);
    expect(textOf(progress)).toMatch(/Louisville \(Acme\).*MDS 1\.2.*1 warehouse.*km².*covering/s);
    // The message does not wait for its picture.
    await box.advance(5_000);
    await expect.poll(() => progress.blocks.map(({ type }) => type)).toContain("image");
    expect(await onboardings()).toBe(1);
    expect(slack.messages("C0GENERAL")).toHaveLength(1);
  });

  test("the finished message offers the GeoJSON, and the token is nowhere", async () => {
    await ops.click(await shown(/GeoJSON/), "GeoJSON");
    await ops.reply(/direct messages/);
    await box.tick();
    const file = [...slack.workspace.files.values()].find(({ name }) => name === "acme-louisville.geojson");
    expect(JSON.parse(file.bytes.toString()).geometry).toEqual((await market("acme-louisville")).boundary);
    expect(JSON.stringify(slack.calls)).not.toContain(TOKEN);
    expect(await tablesHolding(box.services.db, TOKEN)).toEqual([]);
  });

  test("an operator's second city needs neither a token nor a URL", async () => {
    await ops.choose(await openForm("Paris"), "Operator", "Acme");
    expect(
      (await ops.submit(await ops.modal(/Leave it empty to use/), { "Days of history": "1" })).errors,
    ).toBeUndefined();
    await shown(/Paris \(Acme\).*GeoJSON/s);
    expect(await market("acme-paris")).toMatchObject({
      timezone: "Europe/Paris",
      mdsUrl: operator.cityUrl("Paris"),
    });
  });

  test("a URL left over from another city is questioned", async () => {
    const before = await onboardings();
    await ops.submit(await openForm(), fields("Lyon", { "MDS URL": operator.cityUrl("Paris") }));
    expect((await ops.modal(/same MDS URL as Paris/)).submit.text).toBe("Onboard anyway");
    expect(await onboardings()).toBe(before);
  });

  test("an existing market is updated only after a preview", async () => {
    const before = await onboardings();
    await ops.submit(await openForm("acme-paris vans=7 historydays=1"), {});
    const preview = await ops.modal(/already a market.*Vans: none → 7/s);
    expect(await onboardings()).toBe(before);
    await ops.submit(preview, {});
    await box.settle();
    expect((await market("acme-paris")).vans).toBe(7);
  });

  test("a city that is under way cannot be submitted again, and a failed one can be edited and retried", async () => {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    operator.configure({
      intercept: ({ hour, kind }) => (hour === "2027-03-05T01" && kind === "trips" ? held : undefined),
    });
    await ops.submit(await openForm(), fields("Austin", { Vans: "3" }));
    expect((await ops.submit(await openForm(), fields("austin"))).errors).toEqual({
      city: expect.stringMatching(/being onboarded already/),
    });
    await ops.closeModal();
    release({ status: 403 });

    const failed = await shown(/Austin.*Edit and retry/s);
    operator.configure({ intercept: undefined });
    await ops.click(failed, "Edit and retry");
    await ops.submit(await ops.modal(/refused the credentials/), {});
    await box.settle();
    expect(await market("acme-austin")).toMatchObject({ state: "active", vans: 3 });
    await box.advance(60_000);
    expect(await query("select resolved_at is not null as resolved from incidents")).toEqual([
      { resolved: true },
    ]);
  });

  test.each([
    [
      "OAuth2 client id and secret",
      "oauth2",
      ({ tokenUrl, clientId, clientSecret }) => ({ tokenUrl, clientId, clientSecret }),
    ],
    [
      "Login call",
      "login",
      ({ loginUrl, fields }) => ({ loginUrl, fields: `email: ${fields.email}\npassword=${fields.password}` }),
    ],
    ["Self-signed JWT", "jwt", ({ privateKey, issuer }) => ({ privateKey, issuer })],
    [
      "API key or other headers",
      "token",
      ({ token }) => ({ headers: `Authorization: Bearer ${token}\nApp-Version: 3` }),
    ],
  ])("the modal takes credentials as %s", async (label, auth, inputs) => {
    operator.configure({ auth });
    await ops.choose(await openForm(), "Sign in with", label);
    const { "MDS token": _, ...others } = fields("Berlin", { Operator: auth });
    const form = await ops.modal((view) => !textOf(view).includes("MDS token"));
    expect((await ops.submit(form, { ...others, ...inputs(operator.credentials) })).errors).toBeUndefined();
    await box.settle();
    expect((await market(`${auth}-berlin`)).state).toBe("active");
  });
});

describe("a CSV of cities", () => {
  const csv = (rows) =>
    ops.upload("cities.csv", `City;Operator;Time zone;MDS URL;Days of history\n${rows.join("\n")}`);
  const row = (city, zone = "Asia/Tokyo") => `${city};Beta;${zone};${operator.cityUrl(city)};1`;

  test("is checked by row, previewed, followed in one message, and mended city by city", async () => {
    await ops.click(await openForm(), "Many cities? Use a CSV");
    await ops.submit(await ops.modal(/CSV file/), {
      "CSV file": csv([row("東京"), row("大阪", "Asia/Tokio"), row("東京")]),
    });
    const problems = await ops.modal(/2 rows need fixing.*Row 3.*Asia\/Tokyo.*Row 4.*same market as row 2/s);
    await ops.submit(problems, { "CSV file": csv([row("東京"), row("大阪"), row("<!channel> Kobe")]) });

    const preview = await ops.modal(/3 cities of 1 operator/);
    expect(Object.values((await ops.submit(preview, { "Beta's MDS token": "wrong" })).errors)).toEqual([
      expect.stringMatching(/refused the credentials/),
    ]);
    operator.configure({ intercept: ({ city }) => (city === "channel-kobe" ? { status: 404 } : undefined) });
    const messages = slack.messages("C0GENERAL").length;
    await ops.submit(preview, { "Beta's MDS token": TOKEN });
    const progress = await shown(/Onboarding 3 cities.*Edit and retry/s);

    await ops.click(progress, "Edit and retry");
    await ops.submit(await ops.modal(/404 for every hour/), {
      City: "Kobe",
      "MDS URL": operator.cityUrl("Kobe"),
    });
    await box.settle();
    await box.advance(5_000);
    await expect.poll(() => buttonsOf(progress)).not.toContain("Edit and retry");
    expect(textOf(progress)).toMatch(/Onboarding 3 cities/);
    expect(slack.messages("C0GENERAL")).toHaveLength(messages + 1);
    expect(await query("select count(*) from markets where operator = 'Beta'")).toEqual([{ count: 3 }]);
    expect(slack.pings.filter(({ target }) => target === "channel")).toEqual([]);
  });
});

describe("/pipelines markets", () => {
  test("lists markets with their freshness, and shows and edits one", async () => {
    const list = await ops.ask("/pipelines markets acme", /3 markets/);
    expect(textOf(list)).toMatch(/Austin.*Fresh.*Louisville.*Paris/s);
    await ops.click(list, "Show");
    await ops.click(await ops.modal(/acme-austin/), "Edit");
    await ops.submit(await ops.modal(/Edit Austin/), { "Time zone": "America/Winnipeg", Vans: "" });
    await shown(/edited \*Austin.*Vans: 3 → none/s);
    expect(await market("acme-austin")).toMatchObject({ timezone: "America/Winnipeg", vans: null });
  });

  test("pauses, resumes and retires, but not for a mere member", async () => {
    const member = slack.as("U0MEMBER");
    await member.ask("/pipelines markets pause austin", /Only operators and admins/);
    await ops.command("/pipelines markets pause Austin");
    await expect.poll(async () => (await market("acme-austin")).state).toBe("paused");
    await ops.click(await ops.ask("/pipelines markets austin", /Paused/), "Resume");
    await ops.click(await ops.ask("/pipelines markets retire austin", /Retiring/), "Retire");
    await expect.poll(async () => (await market("acme-austin")).state).toBe("retired");
  });

  test("rotates an operator's credentials once for all its cities", async () => {
    await ops.command("/pipelines markets credentials acme");
    const form = await ops.modal(/2 cities: Louisville and Paris/);
    expect((await ops.submit(form, { "MDS token": "next" })).errors).toEqual({
      token: expect.stringMatching(/refused/),
    });
    operator.configure({ token: "next" });
    await ops.submit(form, { "MDS token": "next" });
    await shown(/rotated the MDS credentials of \*Acme\*/);
  });

  test("takes an uploaded boundary", async () => {
    await ops.command("/pipelines markets boundary louisville");
    const form = await ops.modal(/GeoJSON file/);
    expect((await ops.submit(form, { file: ops.upload("area.kml", "<kml/>") })).errors).toEqual({
      file: expect.stringMatching(/not GeoJSON/),
    });
    const area = {
      type: "Polygon",
      coordinates: [
        [
          [-86, 38],
          [-85.5, 38],
          [-85.5, 38.5],
          [-86, 38.5],
          [-86, 38],
        ],
      ],
    };
    await ops.submit(form, { file: ops.upload("area.geojson", JSON.stringify(area)) });
    await shown(/uploaded a boundary.*covering 100%/s);
  });

  test("suggests the market that a typo meant", async () => {
    await ops.ask("/pipelines markets louisvile", /Did you mean/);
  });
});

test("/trigger refuses a password in the URL, and stores it nowhere", async () => {
  const before = await onboardings();
  const url = operator.cityUrl("Graz").replace("//", "//user:hunter2@");
  await ops.ask(
    `/trigger onboard-city city=Graz operator=Acme timezone=UTC mdsUrl=${url}`,
    /Take the user name and password out/,
  );
  expect(await onboardings()).toBe(before);
  expect(await tablesHolding(box.services.db, "hunter2")).toEqual([]);
});

test("the finished message says when latitude and longitude could not be checked", async () => {
  operator.configure({ token: TOKEN });
  await ops.submit(
    await openForm(),
    fields("Getafe", { Operator: "Bare", "Time zone": "UTC", "MDS URL": operator.cityUrl("Madrid") }),
  );
  await expect.poll(async () => (await market("bare-getafe")).state).toBe("active");
  expect(textOf(await shown(/Onboarding Getafe.*Show market/s))).toContain("could not be checked for a swap");
});

test("a batch names the cities whose latitude and longitude could not be checked", async () => {
  const rows = [
    `Tivoli,Bare,UTC,${operator.cityUrl("Rome")},1`,
    `Portland,Bare,UTC,${operator.cityUrl("Portland")},1`,
  ];
  const file = ops.upload("cities.csv", ["city,operator,timezone,mdsUrl,historyDays", ...rows].join("\n"));
  await ops.click(await openForm(), "Many cities? Use a CSV");
  await ops.submit(await ops.modal(/CSV file/), { "CSV file": file });
  await ops.submit(await ops.modal(/2 cities of 1 operator/));
  await shown(/Onboarding 2 cities.*⚠️ Tivoli: Latitude and longitude could not be checked/s);
});
