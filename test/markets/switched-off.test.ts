import { readdirSync, readFileSync } from "node:fs";
import { afterAll, describe, expect, test, vi } from "vitest";
import { featuresWith } from "../../commands/index.ts";
import { apiOf } from "../support/api.ts";
import { runCli } from "../support/cli.ts";
import { writeFiles } from "../support/signalbox.ts";
import { textOf } from "../support/slack.ts";
import { settingsFile, startMarketsInSlack } from "./setup.ts";

const TRACE = /market|\bmds|onboard|\bcity\b/i;
const ON = settingsFile()["signalbox.yml"];

const { box, slack, api, onboard, market, query, stop } = await startMarketsInSlack({
  files: {
    "pipelines/export.yml": `{ name: export, schedule: "0 2 * * *", partitions: region, tasks: { send: { script: "true" } } }`,
    "pipelines/own-steps.ts": `import { onboardCity } from "signalbox"; export default onboardCity({});`,
  },
});
afterAll(stop);
const admin = slack.as("U0ADMIN");
const cli = (line) =>
  runCli({ SIGNALBOX_DIR: box.dir, SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token }, line);

async function restartWith(settings) {
  await box.restart(() => writeFiles(box.dir, { "signalbox.yml": settings }));
  await slack.connected();
}

async function helpOf(...words) {
  const exit = vi.spyOn(process, "exit").mockImplementation(() => {
    throw new Error("Help was printed.");
  });
  const { out: printed } = await cli([...words, "--help"]);
  exit.mockRestore();
  expect(printed).toContain("Usage:");
  return printed;
}

const stored = () =>
  query(`select (select json_agg(markets) from markets) as markets, (select count(*) from mds_trips) as trips,
    (select json_agg(partitions order by key) from partitions) as partitions, (select count(*) from boundaries) as boundaries,
    (select json_agg(secrets) from secrets) as secrets, (select json_agg(subscriptions) from subscriptions) as subscriptions`);

let before;

test("markets are on by default", async () => {
  await api("PUT", "/v1/partitions/region/eu", {});
  expect((await onboard("Louisville")).state).toBe("succeeded");
  await admin.ask("/subscribe market:*");
  await box.settle();
  before = await stored();
  expect(before[0].trips).toBeGreaterThan(0);
  expect(textOf(await admin.ask("/pipelines help"))).toMatch(
    /onboard-city[^]*\/trigger[^]*lineage[^]*pipelines markets/,
  );
  expect(textOf(await admin.ask("/pipelines help today"))).toContain("[market:y] [by team | market]");
  expect(textOf(await admin.openHome())).toMatch(/Markets[^]*Louisville[^]*My subscriptions/);
  expect(await helpOf("today")).toContain("--market <market>");
  expect(await helpOf("trigger")).toContain("the market, or other partition");
});

test("a reload does not switch them off half-way, but asks for a restart", async () => {
  const { problems, pipelines } = await box.edit({ "signalbox.yml": `${ON}\nmarkets: false` });
  expect(problems[0].message).toMatch(/takes a restart/);
  expect(pipelines.map(({ name }) => name)).toContain("mds-sync");
});

describe("with markets: false", () => {
  test("their pipelines are gone, with what the project added to them", async () => {
    await restartWith(`${ON}\nmarkets: false`);
    expect(box.services.project.problems).toEqual([]);
    expect((await api("GET", "/v1/pipelines")).pipelines.map(({ name }) => name)).toEqual(["export"]);
    await box.advance(2 * 24 * 60 * 60 * 1000);
    await box.settle();
  });

  test("Slack's help, lists and Home have no trace of them", async () => {
    const verbs = (await featuresWith(box.services.extensions)).flatMap((feature) => feature.verbs ?? []);
    const lists = ["help", "today", "today by partition", "subscriptions", "incidents", "stale", "digest"];
    for (const words of [...lists, ...verbs.map(({ name }) => `help ${name}`)])
      expect(textOf(await admin.ask(`/pipelines ${words}`)), words).not.toMatch(/market|\bmds|onboard|\{/i);
    expect(JSON.stringify(await admin.openHome((view) => !textOf(view).includes("Markets")))).not.toMatch(
      TRACE,
    );
    expect(textOf(await admin.ask("/pipelines markets"))).toMatch(/There is no command/);
  });

  test.each([
    ["/subscribe", "pick.topic", "partition:eu"],
    ["/pipelines pause", "pause.target", "region:eu"],
  ])("the form of %s and its picker offer only the other partitions", async (line, picker, offered) => {
    await admin.command(line);
    const form = await admin.modal((view) => JSON.stringify(view).includes(picker));
    const choices = [...(await admin.search(form, picker, "")), ...(await admin.search(form, picker, "e"))];
    expect(choices.map(({ value }) => value)).toContain(offered);
    expect(JSON.stringify([form.blocks, choices])).not.toMatch(/market|\bmds|onboard|louisville/i);
    await admin.closeModal();
  });

  test("the command line's help and the manifest have no trace of them", async () => {
    const help = await helpOf();
    expect(help).not.toMatch(TRACE);
    const verbs = [...help.split("Look:")[1].matchAll(/^ {2}([a-z-]+) /gm)].map(([, name]) => name);
    expect(verbs).toContain("tokens");
    for (const verb of verbs)
      expect(await helpOf(verb), verb).not.toMatch(/market|\bmds|onboard|\{(partition|others)/i);
    const { out } = await cli("manifest");
    expect(out).toContain("[partition]");
    expect(out).not.toMatch(TRACE);
  });

  test("the API has neither their routes nor their scope", async () => {
    expect(JSON.stringify(await api("GET", "/v1/openapi.json"))).not.toMatch(TRACE);
    expect(JSON.stringify(await api("GET", "/v1/today?by=partition"))).not.toMatch(TRACE);
    expect((await apiOf(box)("GET", "/v1/markets")).status).toBe(404);
    expect((await apiOf(box)("POST", "/v1/tokens", { name: "old", scopes: ["markets"] })).status).toBe(400);
  });

  test("other partitions can be picked out, and the run scope pauses them", async () => {
    expect((await cli("today --partition eu --by partition")).out).toMatch(/PARTITION[^]*\neu /);
    const { token } = await api("POST", "/v1/tokens", { name: "runner", scopes: ["run"] });
    const paused = await apiOf(box)("POST", "/v1/pauses", { kind: "partition", target: "eu" }, token);
    expect(paused.status).toBe(200);
  });
});

test("switched on again, they have lost nothing and sync again", async () => {
  expect(await stored()).toEqual(before);
  await restartWith(ON);
  await box.advance(5 * 60 * 1000);
  await box.settle();
  expect(await market("acme-louisville")).toMatchObject({ state: "active", behind: false });
  expect((await stored())[0].trips).toBeGreaterThan(before[0].trips);
  expect(textOf(await admin.ask("/pipelines subscriptions"))).toContain("all markets");
});

test("at most a dozen source files outside the extension's folders name markets or MDS", () => {
  const naming = ["src", "blocks", "commands", "sandbox"]
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => `${folder}/${path}`),
    )
    .filter(
      (path) => /\.\w+$/.test(path) && !/^(\w+\/markets\/|sandbox\/mds\/|src\/model\/rows\.ts)/.test(path),
    )
    .filter((path) => /market|\bmds/i.test(readFileSync(path, "utf8")));
  expect(naming.length, naming.join("\n")).toBeLessThanOrEqual(12);
});
