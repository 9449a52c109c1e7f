import type { IncomingMessage, ServerResponse } from "node:http";
import { App, HTTPReceiver } from "@slack/bolt";
import { featuresWith, handlersOf } from "../../../commands/index.ts";
import { settlesWithin } from "../../platform/within.ts";
import type { Services } from "../../services.ts";
import { clientOptions, sdkLogger, slackClient } from "../../platform/slack/client.ts";
import { listen } from "./listeners.ts";
import { createSocket } from "./socket.ts";

export interface Connection {
  /** In HTTP mode. It checks the signature. */
  receive?: ((request: IncomingMessage, response: ServerResponse) => void) | undefined;
  problem(): string | undefined;
  close(): Promise<void>;
}

/** Scheduling does not wait longer than this for Slack. Connecting carries on in the background. */
const CONNECT_WAIT = 2000;

export async function connect(services: Services): Promise<Connection> {
  const { SLACK_BOT_TOKEN: botToken, SLACK_APP_TOKEN: appToken, SLACK_SIGNING_SECRET = "" } = services.env;
  const logger = sdkLogger(services.log);
  const socket = appToken ? createSocket(services, appToken) : undefined;
  const http = socket ? undefined : new HTTPReceiver({ signingSecret: SLACK_SIGNING_SECRET, logger });
  const app = new App({
    receiver: socket?.receiver ?? http,
    // Given the token itself, Bolt would call Slack at once and end the process if that failed.
    authorize: async () => ({ botToken }),
    clientOptions: clientOptions(services),
    ignoreSelf: false,
    convoStore: false,
    logger,
  });
  app.error(async (err) => services.log.error({ err }, "A Slack request could not be answered"));
  listen(app, await slackClient(services), services, handlersOf(await featuresWith(services.extensions)));
  if (socket) await settlesWithin(socket.open(), CONNECT_WAIT);
  return {
    receive: http?.requestListener,
    problem: () => socket?.problem(),
    close: async () => socket?.close(),
  };
}
