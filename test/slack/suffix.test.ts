import { readdirSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { modal } from "../../blocks/forms.ts";
import { section } from "../../blocks/layout.ts";
import { features } from "../support/built-in.ts";
import { trial } from "./trial-feature.ts";
import { Refusal } from "../../src/model/errors.ts";
import { install } from "../../sandbox/slack/installation.ts";
import { titleOf } from "../../src/interfaces/slack/form-notices.ts";
import { manifestOf } from "../../src/interfaces/slack/manifest.ts";
import { runCli } from "../support/cli.ts";
import { writeFiles } from "../support/signalbox.ts";
import { textOf } from "../support/slack.ts";
import { DATA_PLATFORM, startWithSlack } from "./platform.ts";

const settings = (suffix: string) => `admins: [U0ADMIN]\nslack: { suffix: ${suffix} }`;
const platform = await startWithSlack({
  files: { "signalbox.yml": settings("staging"), "pipelines/platform.yml": DATA_PLATFORM },
});
const { box, slack, admin } = platform;
afterAll(() => platform.stop());

const manifest = (dir: string, ...args: string[]) => runCli({ SIGNALBOX_DIR: dir }, ["manifest", ...args]);
const printed = (await manifest(box.dir)).out;
await writeFile(join(box.dir, "app.yml"), printed);
slack.state.app.commands = (await install(join(box.dir, "app.yml"))).commands;

const root = new URL("../../", import.meta.url);
const read = (path: string) => readFileSync(new URL(path, root), "utf8");
const COMMAND = "/(pipelines|rerun|trigger|subscribe|onboard-city)";

test("the manifest names the app, the bot and every command with the suffix", () => {
  const { display_information, features: own } = parse(printed);
  expect([display_information.name, own.bot_user.display_name]).toEqual([
    "Signalbox (staging)",
    "Signalbox-staging",
  ]);
  expect(own.slash_commands.map(({ command }) => command).sort()).toEqual(
    ["/onboard-city", "/pipelines", "/rerun", "/subscribe", "/trigger"].map((name) => `${name}-staging`),
  );
});

test("the committed manifests are what the command prints", async () => {
  const dir = join(box.dir, "plain");
  await writeFiles(dir, { "signalbox.yml": "admins: [U0ADMIN]" });
  expect(`${(await manifest(dir)).out}\n`).toBe(read("manifest.yml"));
  for (const url of ["https://signalbox.example.com", "https://signalbox.example.com/slack/events"])
    expect(`${(await manifest(dir, "--http", url)).out}\n`).toBe(read("manifest.http.yml"));
  expect(await manifest(dir, "--http", "signalbox.example.com")).toMatchObject({ code: 1, out: "" });
});

test("a feature that is left out takes its commands, shortcuts and events with it", () => {
  const rest = features.filter(
    ({ home, verbs }) => !home && !verbs?.some(({ name }) => name === "onboard-city"),
  );
  expect(JSON.stringify(manifestOf(features))).toMatch(/onboard-city.*app_home_opened/);
  expect(JSON.stringify(manifestOf(rest))).not.toMatch(/onboard-city|app_home_opened/);
});

test.each(["Staging", "a-suffix-too-long-for-slack", "two words"])(
  "the suffix %j prints no manifest",
  async (suffix) => {
    const dir = join(box.dir, "wrong");
    await writeFiles(dir, { "signalbox.yml": settings(suffix) });
    expect(await manifest(dir)).toMatchObject({
      code: 1,
      out: "",
      err: expect.stringMatching(/up to 18 lower-case/),
    });
  },
);

test("help, hints and refusals name the commands of this installation", async () => {
  const help = await admin.ask("/pipelines-staging help");
  const refusal = await admin.ask("/pipelines-staging nonsense-word");
  const usage = await admin.ask("/pipelines-staging /rerun-staging help");
  await admin.command("/subscribe-staging");
  for (const surface of [help, refusal, usage, await admin.modal(/Quicker/)]) {
    expect(textOf(surface)).toMatch(new RegExp(`🏷️ \\*staging\\*[^]*${COMMAND}-staging`));
    expect(textOf(surface)).not.toMatch(new RegExp(`${COMMAND}(?!-staging)`));
  }
});

test("messages and Home say which installation they are from, and people's own words stay as typed", async () => {
  await admin.command("/pipelines-staging pause hold for 1h because /rerun and /pipelines today are broken");
  const post = await slack.message("C0GENERAL");
  expect(post.text).toMatch(/^\[staging\] /);
  expect(textOf(post)).toMatch(/^🏷️ \*staging\*\n[^]*\/rerun and \/pipelines today are broken/);
  expect(textOf(await admin.openHome())).toMatch(/^🏷️ \*staging\*/);
});

test.each([
  ["Hi!", /Start and rerun/],
  ["pipelines", /Today · /],
  ["pipelines history greet", /greet.*has not run yet/],
  ["pipelines-staging history greet", /greet.*has not run yet/],
  ["rerun-staging help", /`\/rerun-staging \[pipeline\]/],
  ["onboard city help", /`\/onboard-city-staging \[city\]/],
  ["onboard a city help", /`\/onboard-city-staging \[city\]/],
  ["/rerun-production ingest", /no command "rerun-production"/],
])("the direct message %j is understood", async (text, answer) => {
  const direct = slack.as("U0ADMIN", "U0ADMIN");
  await direct.say(text);
  expect(textOf(await direct.reply())).toMatch(answer);
});

test("a form that comes back twice has one label, and keeps its title", async () => {
  trial.view = async () => Promise.reject(new Refusal("conflict", "Not today."));
  const trigger = slack.state.views.issueTrigger({ user: admin.id, fromModal: false });
  const form = slack.state.views.open(
    trigger,
    modal({ title: "Trial", callbackId: "trial", submit: "Go", blocks: [section("Ready?")] }),
  );
  await admin.submit(form);
  await admin.submit(form);
  expect(textOf(form).match(/staging|Not today/g)).toEqual(["staging", "Not today"]);
  expect(titleOf(form)).toBe("Trial");
});

test("no text names a slash command except through slash()", () => {
  const literal = new RegExp(`["\`' (]${COMMAND}(?![\\w/-])`);
  const found = ["blocks", "commands", "src"]
    .flatMap((dir) =>
      readdirSync(new URL(dir, root), { recursive: true }).map((name) => `${dir}/${String(name)}`),
    )
    .filter((path) => path.endsWith(".ts") && !/^src\/(launch|interfaces\/(http|cli))\//.test(path))
    .flatMap((path) =>
      read(path)
        .split("\n")
        .map((line) => `${path}: ${line.trim()}`),
    )
    // Comments may, and so may the calls that hand a command to the dispatcher.
    .filter((line) => literal.test(line) && !/^\S+ (\/\/|\/?\*)|context\)?, "\/pipelines",/.test(line));
  expect(found).toEqual([]);
});
