import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { verbs } from "../support/built-in.ts";
import { BOT_SCOPES, METHOD_SCOPES } from "../../src/platform/slack/scopes.ts";

const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const manifest = parse(read("manifest.yml"));
const source = ["src", "commands"]
  .flatMap((dir) =>
    readdirSync(new URL(`../../${dir}`, import.meta.url), { recursive: true }).map(
      (file) => `${dir}/${String(file)}`,
    ),
  )
  .filter((path) => path.endsWith(".ts"))
  .map(read)
  .join("\n");
const found = (pattern: RegExp) =>
  [...new Set([...source.matchAll(pattern)].map((match) => match[1]))].sort();

test("the manifest has every slash command in the code, and no other", () => {
  const inCode = ["/pipelines", ...verbs.filter(({ slash }) => slash).map(({ name }) => `/${name}`)];
  expect(manifest.features.slash_commands.map(({ command }) => command).sort()).toEqual(inCode.sort());
});

test("the manifest has the scopes of every Slack method that the code calls, and no other", () => {
  const called = found(
    /\.((?:auth|chat|conversations|files|pins|reactions|team|usergroups|users|views)(?:\.users)?\.(?!get\(|map|filter|length|includes|some|find|slice|join|flatMap|push\(\.)\w+)\(/g,
  );
  expect(called).toEqual(Object.keys(METHOD_SCOPES).sort());
  expect(manifest.oauth_config.scopes.bot).toEqual(BOT_SCOPES);
});

test("the manifest subscribes to every event that the code listens for", () => {
  const heard = found(/app\.event\("(\w+)"/g).map((event) => (event === "message" ? "message.im" : event));
  expect(manifest.settings.event_subscriptions.bot_events).toEqual(heard);
});

test("the manifest has every shortcut in the code, and no other", () => {
  expect(manifest.features.shortcuts.map(({ name, callback_id }) => [callback_id, name])).toEqual(
    verbs.filter(({ shortcut }) => shortcut).map(({ name, shortcut }) => [name, shortcut]),
  );
});

test("the HTTP manifest is the same app with request URLs", () => {
  const http = read("manifest.http.yml");
  expect(http.match(/url: https:\/\/.+\/slack\/events/g)).toHaveLength(
    manifest.features.slash_commands.length + 3,
  );
  expect(
    parse(
      http.replace(/^.*url: .*$/gm, "").replace("socket_mode_enabled: false", "socket_mode_enabled: true"),
    ),
  ).toEqual(manifest);
});

test("the manual names every verb", () => {
  const manual = read("docs/commands.md");
  expect(
    verbs
      .map(({ name, slash }) => (slash ? `/${name}` : `/pipelines ${name}`))
      .filter((command) => !manual.includes(command)),
  ).toEqual([]);
});
