import { afterAll, describe, expect, test } from "vitest";
import { DAY, MINUTE } from "../../src/model/clock.ts";
import { runCli } from "../support/cli.ts";
import { writeFiles } from "../support/signalbox.ts";
import { textOf } from "../support/slack-text.ts";
import { consoleLinkIn, startConsole } from "./setup.ts";

const world = await startConsole();
afterAll(() => world.stop());
const { box, slack, call, api } = world;
const [first] = await box.runs("ingest");
const member = await world.signIn("U0MEMBER");
const view = (address) => world.view(member, address);

const ROUTES = [
  ["session"],
  ["read", { views: [["overview", ""]] }],
  ["preview", { runIds: [first.id] }],
  ["log/search", { run: first.id, task: "load", text: "a", from: 1 }],
  [`log/file?run=${first.id}&task=load`],
  ["unknown"],
];

async function expectShutOut(cookie) {
  for (const [path, body] of ROUTES) {
    const { status, text } = await call(cookie, path, body);
    expect([status, JSON.parse(text)], path).toEqual([
      401,
      { error: { code: "unauthorized", message: "Sign in to see this." } },
    ]);
  }
}

describe("the pages' data", () => {
  test("the grid counts each day's runs, opens into hours, and is narrowed by filters", async () => {
    const grid = (more = "") => view(`grid?to=2027-03-05&days=2&from=0${more}`);
    expect(await grid("&team=data")).toEqual([
      { name: "ingest", team: "data", flags: [], cells: [{}, { succeeded: 4, scheduled: 1 }] },
    ]);
    expect((await grid("&q=TIER1")).map(({ name }) => name)).toEqual(["ingest"]);
    expect(await grid("&project=other")).toEqual([]);
    const day = await view("day?pipeline=ingest&date=2027-03-05");
    expect(day.hours.map(({ counts }) => counts.succeeded ?? 0)).toEqual([1, 1, 1, 1, 0]);
    const hour = await view(`day?pipeline=ingest&date=2027-03-05&hour=${day.hours[1].at}`);
    expect(hour.runs.map(({ label }) => label)).toEqual(["5 Mar 10:00"]);
  });

  test("Today has the day's slots in the reader's zone, and the path to the next deadline", async () => {
    const today = await view("today?date=2027-03-05&zone=UTC");
    expect(today).toMatchObject({ total: 2, toCome: 12, counts: { succeeded: 4 } });
    const [ingest] = await view("lanes?date=2027-03-05&zone=Asia/Tokyo&from=0&team=data");
    expect([ingest.expected.length, ingest.bars.length]).toEqual([6, 5]);
    expect(ingest.bars.find(({ state }) => state === "scheduled").forecast).not.toBeNull();
    expect((await view(`path?run=${today.pressing}`)).at(-1).pipeline).toBe("report");
  });

  test("a bad address gets its cause", async () => {
    expect((await view("today?date=5.3.&zone=UTC")).message).toMatch(/expected a date/);
    expect((await view("today?date=2027-03-05&zone=Mars")).message).toMatch(/expected a time zone/);
    expect((await view("pipeline?name=ingst&limit=1")).message).toMatch(/Did you mean "ingest"/);
    expect((await view("run?id=999999")).code).toBe("not_found");
    expect((await view("constructor")).code).toBe("not_found");
  });

  test("a map's items are listed, each with its own log", async () => {
    const { id } = await box.finished((await box.trigger("feeds")).id);
    expect((await view(`run?id=${id}`)).tasks[0].items).toEqual({ succeeded: 1, failed: 1 });
    expect(await view(`items?run=${id}&task=load&from=0&state=failed`)).toMatchObject([{ name: "load[1]" }]);
    expect(await view(`lines?run=${id}&task=load[0]&from=1`)).toEqual(["feed good"]);
  });

  test("what has been read shows a mark, a pause, a failure and a rerun, though the runs are long tallied", async () => {
    const row = async () => (await view("grid?to=2027-03-05&days=1&from=0&team=data"))[0];
    // Well within the age at which an answer is read afresh anyway.
    const soon = (read) => expect.poll(read, { timeout: 15_000, interval: 100 });
    await box.advance(MINUTE);
    await Promise.all([row(), view(`run?id=${first.id}`)]);
    await api("POST", `/v1/runs/${first.id}/mark`, { state: "skipped" });
    await soon(async () => (await row()).cells[0].skipped).toBe(1);
    await api("POST", "/v1/pauses", { target: "ingest" });
    await soon(async () => (await row()).flags).toEqual(["paused"]);
    await api("POST", "/v1/pauses/resume", { target: "ingest" });

    await writeFiles(box.dir, { broken: "no route to host" });
    await api("POST", `/v1/runs/${first.id}/rerun`, { fromTask: "load" });
    await soon(async () => (await row()).flags).toEqual(["failed"]);
    await soon(async () => (await view(`run?id=${first.id}`)).run.state).toBe("failed");
    expect((await view(`run?id=${first.id}&generation=1`)).tasks).toMatchObject([{ state: "succeeded" }]);
    await writeFiles(box.dir, { broken: null });
  });

  test("an answer that the page has is not sent again", async () => {
    const ask = async (tag) =>
      JSON.parse((await call(member, "read", { views: [["lineage", tag]] })).text).answers[0];
    const { tag, data } = await ask("");
    expect(data.nodes).toContainEqual({ name: "report", team: "analytics", needs: ["ingest"] });
    expect(await ask(tag)).toBeNull();
  });

  test("Rerun changes nothing, and is refused to someone who may only look", async () => {
    const refused = await call(member, "preview", { runIds: [first.id] });
    expect([refused.status, refused.text]).toEqual([403, expect.stringContaining("Ask pipeline-owner")]);
    const before = await box.runs("ingest");
    const owner = await world.signIn("U0OWNER");
    expect(
      (await call(owner, "preview", { days: [{ pipeline: "ingest", date: "2027-03-05" }] })).status,
    ).toBe(200);
    expect(textOf(await slack.message("U0OWNER", /reruns/))).toMatch(/4 runs/);
    expect(await box.runs("ingest")).toEqual(before);
  });

  test("an outside alert is listed by its own name", async () => {
    await api("POST", "/v1/alerts", { key: "disk", title: "Disk full", status: "firing" });
    await box.settle();
    await expect
      .poll(async () => (await view("overview")).incidents.find(({ kind }) => kind === "outside"))
      .toMatchObject({ pipeline: null, text: "Disk full" });
  });

  test("messages link to their pages", async () => {
    const linkOf = async (words) => consoleLinkIn(await slack.as("U0ADMIN").ask(`/pipelines ${words}`));
    expect(await linkOf("show ingest 09:00")).toBe(`${box.url}/console/runs/${first.id}`);
    expect(await linkOf("history ingest")).toBe(`${box.url}/console/pipelines/ingest`);
    expect(await linkOf("today")).toBe(`${box.url}/console/today`);
  });
});

describe("who gets in", () => {
  test("a stranger gets the empty page, under a strict policy, and nothing else", async () => {
    await expectShutOut("");
    await expectShutOut(`${member.split("=")[0]}=${"a".repeat(43)}`);
    expect((await call("", "sign-in", {})).status).toBe(403);
    const page = await fetch(`${box.url}/console/runs/${first.id}`);
    expect(await page.text()).not.toContain("ingest");
    expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(page.headers.get("content-security-policy")).not.toMatch(/unsafe|http/);
    expect((await fetch(`${box.url}/console/assets/..%2F..%2Fpackage.json`)).status).toBe(404);
  });

  test("a guest and an outsider get no link", async () => {
    for (const user of ["U0GUEST", "U0OUTSIDER"]) expect(await world.linkFor(user)).toBeUndefined();
  });

  test("a link survives a scanner, works once, and is no cookie itself", async () => {
    const link = await world.linkFor("U0ANA");
    expect((await fetch(link)).status).toBe(200);
    await expectShutOut(`${member.split("=")[0]}=${new URL(link).hash.slice(1)}`);
    const uses = await Promise.all([world.useLink(link), world.useLink(link)]);
    expect(uses.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 403]);
    expect(uses.flatMap(({ headers }) => headers.getSetCookie())).toEqual([
      expect.stringMatching(/; HttpOnly; SameSite=Strict$/),
    ]);
  });

  test("a form on another site cannot use the cookie, and the cookie is no API token", async () => {
    const headers = { cookie: member, "content-type": "text/plain" };
    expect(
      (await fetch(`${box.url}/console/api/sign-out`, { method: "POST", headers, body: "{}" })).status,
    ).toBe(400);
    expect((await fetch(`${box.url}/v1/runs`, { headers })).status).toBe(401);
  });

  test("signing out, and revoking a token, end the session at once", async () => {
    const own = await world.signIn("U0ANA");
    expect((await call(own, "session")).status).toBe(200);
    await call(own, "sign-out", {});
    await expectShutOut(own);

    const { token } = await api("POST", "/v1/tokens", { name: "wall", scopes: ["run"] });
    const { out } = await runCli({ SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: token }, "console");
    const cookie = await world.cookieFrom(out);
    expect(JSON.parse((await call(cookie, "session")).text).name).toBe("the token wall");
    expect((await call(cookie, "preview", { runIds: [first.id] })).status).toBe(403);
    await api("DELETE", "/v1/tokens/wall");
    await expectShutOut(cookie);
  });

  test("leaving the workspace, or the list of viewers, ends it within minutes, and a link expires", async () => {
    const [admin, viewer] = [await world.signIn("U0ADMIN"), await world.signIn("U0VIEWER")];
    const unused = await world.linkFor("U0ANA");
    for (const cookie of [admin, viewer]) expect((await call(cookie, "session")).status).toBe(200);
    slack.workspace.users.get("U0ADMIN").deleted = true;
    await box.edit({ "signalbox.yml": world.settings.replace("[U0VIEWER]", "[]") });
    await box.advance(6 * MINUTE);
    for (const cookie of [admin, viewer]) await expectShutOut(cookie);
    await box.advance(4 * MINUTE);
    expect((await world.useLink(unused)).status).toBe(403);
    expect((await call(member, "session")).status).toBe(200);
  });

  test("a new SIGNALBOX_API_TOKEN ends the old one's sessions, and markets leave no trace once off", async () => {
    const cookie = await world.cookieFrom((await api("POST", "/v1/console/links")).url);
    const file = async () => (await fetch(`${box.url}/console/assets/extension-markets.js`)).status;
    expect([(await call(cookie, "session")).status, await file()]).toEqual([200, 200]);
    await writeFiles(box.dir, { "signalbox.yml": "markets: false" });
    await box.restart(() => (box.env.SIGNALBOX_API_TOKEN = "another".repeat(6)));
    await expectShutOut(cookie);
    const main = await (await fetch(`${box.url}/console/assets/main.js`)).text();
    expect(main + (await call(member, "session")).text).not.toMatch(/market/i);
    expect([(await view("markets")).code, await file()]).toEqual(["not_found", 404]);
  });

  test("a session ends after two weeks", async () => {
    await box.edit({ "pipelines/ingest.yml": null, "pipelines/report.yml": null });
    await box.advance(14 * DAY);
    await expectShutOut(member);
  });
});
