import type { AddressInfo } from "node:net";
import { App, LogLevel } from "@slack/bolt";
import { WebClient } from "@slack/web-api";
import type { TestSlack } from "../support/slack.ts";

export const plain = (text: string) => ({ type: "plain_text" as const, text });
export const section = (text: string) => ({
  type: "section" as const,
  text: { type: "mrkdwn" as const, text },
});
export const option = (text: string, value = text.toLowerCase()) => ({ text: plain(text), value });
export const button = (text: string, extra = {}) => ({
  type: "button" as const,
  text: plain(text),
  action_id: text.toLowerCase(),
  ...extra,
});
export const input = (label: string, element: object, optional = false): any => ({
  type: "input",
  block_id: label.toLowerCase(),
  label: plain(label),
  optional,
  element: { action_id: "value", ...element },
});
export const modal = (title: string, blocks: any[], extra = {}) => ({
  type: "modal" as const,
  callback_id: title.toLowerCase(),
  title: plain(title),
  submit: plain("Save"),
  blocks,
  ...extra,
});

export function clientFor(slack: TestSlack, token = slack.env.SLACK_BOT_TOKEN) {
  return new WebClient(token, {
    slackApiUrl: slack.env.SLACK_API_URL,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    logLevel: LogLevel.ERROR,
  });
}

/** A bare Bolt app, connected in whichever mode the sandbox was started in. */
export async function startBolt(slack: TestSlack) {
  const { SLACK_BOT_TOKEN, SLACK_APP_TOKEN, SLACK_SIGNING_SECRET, SLACK_API_URL } = slack.env;
  const app = new App({
    token: SLACK_BOT_TOKEN,
    appToken: SLACK_APP_TOKEN,
    signingSecret: SLACK_SIGNING_SECRET,
    socketMode: Boolean(SLACK_APP_TOKEN),
    clientOptions: { slackApiUrl: SLACK_API_URL, retryConfig: { retries: 0 } },
    installerOptions: { clientOptions: { slackApiUrl: SLACK_API_URL } },
    logLevel: LogLevel.ERROR,
  });
  const server = await app.start({ port: 0, host: "127.0.0.1" });
  if (SLACK_SIGNING_SECRET)
    slack.deliverTo(`http://127.0.0.1:${(server.address() as AddressInfo).port}/slack/events`);
  return app;
}
