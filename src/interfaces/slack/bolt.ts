import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { App, HTTPReceiver, SocketModeReceiver } from "@slack/bolt";
import { featuresWith, handlersOf } from "../../../commands/index.ts";
import { createHttpPool } from "../../platform/network/outbound.ts";
import { settlesWithin } from "../../platform/within.ts";
import type { Services } from "../../services.ts";
import { clientOptions, sdkLogger, slackClient } from "../../platform/slack/client.ts";
import { listen } from "./listeners.ts";
import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { failureOf } from "../../platform/slack/failures.ts";

export interface Connection {
  /** In HTTP mode. It checks the signature. */
  receive?: ((request: IncomingMessage, response: ServerResponse) => void) | undefined;
  /** Why nothing can arrive just now. */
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
  if (!socket) return { receive: http!.requestListener, problem: () => undefined, close: async () => {} };
  await settlesWithin(socket.open(), CONNECT_WAIT);
  return socket;
}

interface Socket extends Connection {
  receiver: SocketModeReceiver;
  /** Resolves once connected, however long that takes, or once closed. */
  open(): Promise<unknown>;
}

const LONGEST_WAIT = 15 * SECOND;

function createSocket(services: Services, appToken: string): Socket {
  let wire: Duplex | undefined;
  const dispatcher = createHttpPool({ onSocket: (socket) => (wire = socket) });
  const receiver = new SocketModeReceiver({
    appToken,
    dispatcher: dispatcher as never,
    logger: sdkLogger(services.log),
    // With a fetch of its own, the dispatcher serves the WebSocket alone.
    installerOptions: { clientOptions: { ...clientOptions(services), fetch } },
  });
  const { client } = receiver;
  // The SDK cuts off a stalled peer only on connections that it made itself.
  client.on("close", () => wire?.destroy());
  const closing = new AbortController();
  let lastError: string | undefined;
  // The socket has a host of its own, which a proxy may refuse. The SDK would only say that it closed.
  dispatcher.on("connectionError", (_origin, _targets, error) => {
    if (messageOf(error) !== lastError)
      services.log.warn(`Slack's socket cannot be opened: ${messageOf(error)}`);
    lastError = messageOf(error);
  });

  // The SDK reconnects by calling `start`, and lets a failure there end the process. This one keeps trying instead.
  const connect = client.start.bind(client);
  client.start = async () => {
    for (let failures = 0; !closing.signal.aborted; failures++) {
      try {
        const connection = await connect();
        lastError = undefined;
        return connection;
      } catch (error) {
        const { kind, reason } = failureOf(error);
        if (kind === "broken" && reason !== lastError)
          services.log.error(
            `Slack refuses SLACK_APP_TOKEN (${reason}). "signalbox doctor" says how to mend it.`,
          );
        lastError = reason;
        const wait = Math.min(LONGEST_WAIT, SECOND * 2 ** failures);
        await sleep(wait, undefined, { signal: closing.signal }).catch(() => {});
      }
    }
    return { ok: false };
  };

  return {
    receiver,
    open: () => client.start(),
    async close() {
      closing.abort();
      await receiver.stop();
    },
    problem() {
      if (client.websocket?.isActive()) return undefined;
      return `The Socket Mode connection is down${lastError ? ` (${lastError})` : ""}, so commands and buttons do not arrive.`;
    },
  };
}
