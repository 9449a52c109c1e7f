import type { WebClient, WebClientOptions } from "@slack/web-api";
import type { Logger } from "pino";
import type { Services } from "../../services.ts";

const clients = new WeakMap<object, Promise<WebClient>>();

export function slackIsOn(services: Pick<Services, "env">): boolean {
  return Boolean(services.env.SLACK_BOT_TOKEN);
}

export function slackApiUrl(services: Pick<Services, "env">): string {
  return (services.env.SLACK_API_URL || "https://slack.com/api").replace(/\/?$/, "/");
}

/** The SDK's own warnings repeat errors that we handle, so they go to the debug level. */
export function sdkLogger(log: Logger): NonNullable<WebClientOptions["logger"]> {
  const quiet = (...parts: unknown[]): void => log.debug(parts.join(" "));
  return {
    debug: () => {},
    info: quiet,
    warn: quiet,
    error: (...parts) => log.warn(`Slack: ${parts.join(" ")}`),
    setLevel: () => {},
    setName: () => {},
    getLevel: () => "info" as never,
  };
}

/** By default the SDK would resend a post after a network error, wait for ever, and freeze every call on a 429. */
export function clientOptions(services: Pick<Services, "env" | "log">): WebClientOptions {
  return {
    slackApiUrl: slackApiUrl(services),
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: 10_000,
    logger: sdkLogger(services.log),
  };
}

export function slackClient(services: Pick<Services, "env" | "log">): Promise<WebClient> {
  let client = clients.get(services.env);
  if (!client) {
    client = import("@slack/web-api").then(
      ({ WebClient }) => new WebClient(services.env.SLACK_BOT_TOKEN, clientOptions(services)),
    );
    clients.set(services.env, client);
  }
  return client;
}
