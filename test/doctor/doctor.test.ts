import { randomBytes } from "node:crypto";
import { afterAll, expect, test } from "vitest";
import { freePort } from "../../scripts/servers.ts";
import { examine } from "../../src/launch/doctor.ts";
import { BOT_SCOPES } from "../../src/platform/slack/scopes.ts";
import { files } from "../http/project.ts";
import { runCli } from "../support/cli.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";
import { startSmtp } from "../support/smtp.ts";

const [slack, smtp, closed] = await Promise.all([startSlack({ mode: "http" }), startSmtp(), freePort()]);
const box = await startTestSignalbox({ files, env: slack.env });
afterAll(async () => {
  await box.stop();
  await slack.close();
  smtp.close();
});
const nowhere = `127.0.0.1:${closed}`;
const sound = { ...box.env, ...smtp.env, SIGNALBOX_URL: box.url, SIGNALBOX_PUBLIC_URL: box.url };

/** What is wrong apart from the two servers, which the embedded database does without. */
async function troubles(env = {}, settings = {}, servers = false) {
  const { project } = box.services;
  const findings = await examine(
    { ...sound, ...env },
    { ...project, settings: { ...project.settings, ...settings } },
  );
  return findings
    .filter(({ state, check }) => /failed|warning/.test(state) && servers === /Postgres|Redis/.test(check))
    .map(({ message, fix }) => `${message} → ${fix}`)
    .join("\n");
}

test("a sound set-up has nothing to mend", async () => {
  expect(await troubles()).toBe("");
});

test.each([
  [{ SLACK_BOT_TOKEN: "xapp-1-swapped" }, /not a bot token.*Bot User OAuth Token/],
  [{ SLACK_BOT_TOKEN: "xoxb-revoked" }, /invalid_auth.*Bot User OAuth Token/],
  [{ SLACK_API_URL: `http://${nowhere}/api` }, /no usable answer.*Correct SLACK_API_URL/],
  [{ SLACK_SIGNING_SECRET: undefined }, /Neither SLACK_APP_TOKEN nor.*connections:write/],
  [{ SLACK_APP_TOKEN: "xapp-revoked" }, /refuses SLACK_APP_TOKEN.*connections:write/],
  [{ SLACK_SIGNING_SECRET: "another-app" }, /handshake with HTTP 401.*Signing Secret/],
  [{ SIGNALBOX_PUBLIC_URL: `${box.url}/slack/events` }, /is not Signalbox.*with no path/],
  [{ SIGNALBOX_URL: `http://${nowhere}` }, /cannot be reached.*signalbox start/],
  [{ SIGNALBOX_API_TOKEN: randomBytes(24).toString("hex") }, /HTTP 401.*tokens create/],
  [{ SIGNALBOX_SECRET_KEY: "short" }, /32 bytes.*openssl rand/],
  [{ SMTP_URL: `smtp://${nowhere}` }, /mail server.*Set SMTP_URL/],
])("the setting %j is caught, with how to mend it", async (env, advice) => {
  expect(await troubles(env)).toMatch(advice);
});

test.each([
  [{ DATABASE_URL: undefined }, /DATABASE_URL is not set.*postgres:\/\//],
  [{ DATABASE_URL: `redis://${nowhere}` }, /not a Postgres URL/],
  [{ DATABASE_URL: `postgres://bot:hunter2/x@${nowhere}/db` }, /Percent-encode/],
  [{ DATABASE_URL: `postgres://bot:hunter2@${nowhere}/db` }, /ECONNREFUSED.*host and port in DATABASE_URL/],
  [{ REDIS_URL: `redis://:hunter2@${nowhere}` }, /ECONNREFUSED.*host and port in REDIS_URL/],
])("the address %j is caught without showing its password", async (env, advice) => {
  const found = await troubles(env, {}, true);
  expect(found).toMatch(advice);
  expect(found).not.toContain("hunter2");
});

test("a missing scope is named", async () => {
  const narrow = await startSlack({ scopes: BOT_SCOPES.filter((scope) => scope !== "im:write") });
  expect(await troubles(narrow.env)).toMatch(/lacks im:write\..*reinstall/);
  await narrow.close();
});

test("an app from the older manifest is sound, with a warning of what it lacks", async () => {
  const older = await startSlack({ scopes: BOT_SCOPES.filter((scope) => scope !== "app_mentions:read") });
  const findings = await examine({ ...sound, ...older.env }, box.services.project);
  expect(findings.filter(({ check, state }) => check.startsWith("Slack") && state !== "ok")).toMatchObject([
    { state: "warning", message: expect.stringMatching(/threads and direct messages.*shortcuts/) },
  ]);
  await older.close();
});

test("channels that the bot cannot use and people who do not exist are named, with where they are written", async () => {
  slack.workspace.addChannel({ id: "C0UNINVITED", name: "uninvited", botIsMember: false });
  slack.workspace.addChannel({ id: "C0OLD", name: "old", archived: true });
  expect(await troubles({}, { channels: { alerts: "C0UNINVITED", digest: "C0OLD" } })).toMatch(
    /not in #uninvited \(C0UNINVITED, in signalbox.yml\).*\/invite @\w+.*\n#old .* is archived/,
  );
  expect(await troubles({}, { channels: { alerts: "C0NONE" }, admins: ["U0NOBODY"] })).toMatch(
    /C0NONE.*If it is private.*\n.*U0NOBODY.*Copy member ID/,
  );
});

test("a connection's missing secret and wrong address are caught", async () => {
  const airflow = { type: "airflow", url: `http://${nowhere}`, token: { env: "AIRFLOW_TOKEN" } };
  expect(await troubles({}, { connections: { airflow } })).toContain("AIRFLOW_TOKEN is not set");
  expect(await troubles({ AIRFLOW_TOKEN: "dummy-token" }, { connections: { airflow } })).toMatch(
    /connections: airflow/,
  );
});

test("the command exits with 1 and puts each fix under its problem", async () => {
  const { code, out } = await runCli({ ...sound, REDIS_URL: undefined, DD_API_KEY: undefined }, "doctor");
  expect(code).toBe(1);
  expect(out).toMatch(/FAILED +Redis +REDIS_URL is not set\.\n +→ Set it like/);
});
