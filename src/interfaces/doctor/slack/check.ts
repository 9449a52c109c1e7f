import { WebClient } from "@slack/web-api";
import { pino } from "pino";
import type { Project } from "../../../definitions/project.ts";
import { messageOf } from "../../../model/errors.ts";
import { proxyTo } from "../../../platform/network/outbound.ts";
import { portOf } from "../../../platform/network/proxy.ts";
import { openTunnel } from "../../../platform/network/tunnel.ts";
import { clientOptions, slackApiUrl } from "../../../platform/slack/client.ts";
import { failureOf } from "../../../platform/slack/failures.ts";
import { MENTIONS_SCOPE, missingScopes } from "../../../platform/slack/scopes.ts";
import { failed, type Finding, ok, warning } from "../finding.ts";
import { checkBlocks, SlackTest } from "./test-messages.ts";
import { checkChannels, checkPeople } from "./ids.ts";
import type { Environment } from "../../../platform/environment.ts";
import { checkNames } from "./names.ts";

const BOT_TOKEN_FIX =
  'Copy the "Bot User OAuth Token" (xoxb-…) from "OAuth & Permissions" in the app\'s settings.';
const APP_TOKEN_FIX =
  'Under "Basic Information", "App-Level Tokens", make a token (xapp-…) with the scope connections:write, and turn on "Socket Mode".';
const MANIFEST_FIX =
  'Paste what "signalbox manifest" prints into "App Manifest" in the app\'s settings, then reinstall it to the workspace.';

export async function checkSlack(
  env: Environment,
  project: Project,
  testChannel?: string,
): Promise<Finding[]> {
  const token = env.SLACK_BOT_TOKEN;
  if (!token && testChannel !== undefined)
    return [failed("Slack", "SLACK_BOT_TOKEN is not set, so there is nothing to test.", BOT_TOKEN_FIX)];
  if (!token)
    return [{ check: "Slack", state: "off", message: "SLACK_BOT_TOKEN is not set, so Slack is off." }];
  if (!/^(xoxe\.)?xoxb-/.test(token))
    return [failed("Slack", "SLACK_BOT_TOKEN is not a bot token.", BOT_TOKEN_FIX)];
  const options = clientOptions({ env, log: pino({ level: "silent" }) });
  const client = new WebClient(token, options);
  const identity = await client.auth.test().catch(failureOf);
  if (!("ok" in identity)) {
    if (identity.kind === "broken") {
      return [failed("Slack", `Slack refuses SLACK_BOT_TOKEN (${identity.reason}).`, BOT_TOKEN_FIX)];
    }
    const fix = env.SLACK_API_URL
      ? "Correct SLACK_API_URL, or unset it."
      : "Let this machine reach slack.com:443.";
    return [failed("Slack", `${slackApiUrl({ env })} gave no usable answer: ${identity.reason}.`, fix)];
  }
  const { suffix } = project.settings.slack;
  const scopes = identity.response_metadata?.scopes ?? [];
  const missing = missingScopes(scopes);
  const { findings: names, withIds } = await checkNames(env, client, project);
  return [
    ok("Slack", `Signed in to ${identity.team} as @${identity.user}.`),
    missing.length === 0
      ? ok("Slack scopes", "The app has all that it needs.")
      : failed("Slack scopes", `The app lacks ${missing.join(", ")}.`, MANIFEST_FIX),
    checkMentions(scopes),
    await checkDelivery(env, new WebClient(env.SLACK_APP_TOKEN, options)),
    ...names,
    ...(await checkChannels(client, withIds, identity.user ?? "signalbox")),
    ...(await checkPeople(client, withIds)),
    ...(await checkBlocks(client)),
    ...(testChannel === undefined ? [] : await new SlackTest(client, suffix).run(testChannel)),
  ];
}

/** A bot token cannot read the app's events or shortcuts, so this scope is taken as a sign that it has them. */
function checkMentions(scopes: string[]): Finding {
  const check = "Slack mentions";
  if (scopes.includes(MENTIONS_SCOPE)) return ok(check, `The app has ${MENTIONS_SCOPE}.`);
  return warning(
    check,
    `The app lacks ${MENTIONS_SCOPE}, so its manifest is an older one, without commands in threads and direct messages (the events app_mention and message.im) or shortcuts. All else works.`,
    MANIFEST_FIX,
  );
}

/** The socket is on another host than the Web API, which a proxy's list may lack. */
async function socketRefusal(check: string, socketUrl: string): Promise<Finding | undefined> {
  const url = new URL(socketUrl.replace(/^ws/, "http"));
  try {
    const proxy = proxyTo(url);
    if (proxy) (await openTunnel(proxy, url.hostname, portOf(url))).destroy();
    return undefined;
  } catch (error) {
    return failed(
      check,
      `Slack's socket cannot be opened: ${messageOf(error)}.`,
      "Allow *.slack.com at the proxy.",
    );
  }
}

async function checkDelivery(env: Environment, appClient: WebClient): Promise<Finding> {
  const check = "Slack commands";
  if (!env.SLACK_APP_TOKEN) {
    if (env.SLACK_SIGNING_SECRET) return ok(check, "They arrive over HTTP, at /slack/events.");
    const message = "Neither SLACK_APP_TOKEN nor SLACK_SIGNING_SECRET is set, so none can arrive.";
    return failed(check, message, APP_TOKEN_FIX);
  }
  if (!env.SLACK_APP_TOKEN.startsWith("xapp-")) {
    return failed(check, "SLACK_APP_TOKEN is not an app-level token.", APP_TOKEN_FIX);
  }
  // This only asks for a socket's address. Connecting would take commands away from the running server.
  return appClient.apps.connections.open().then(
    async ({ url }) => (await socketRefusal(check, url!)) ?? ok(check, "They arrive over Socket Mode."),
    (error: unknown) =>
      failed(check, `Slack refuses SLACK_APP_TOKEN (${failureOf(error).reason}).`, APP_TOKEN_FIX),
  );
}
