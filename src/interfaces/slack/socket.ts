import { setTimeout as sleep } from "node:timers/promises";
import { SocketModeReceiver } from "@slack/bolt";
import { SECOND } from "../../model/clock.ts";
import type { Services } from "../../services.ts";
import { clientOptions, sdkLogger } from "../../platform/slack/client.ts";
import { failureOf } from "../../platform/slack/failures.ts";

export interface Socket {
  receiver: SocketModeReceiver;
  /** Resolves once connected, however long that takes, or once closed. */
  open(): Promise<unknown>;
  close(): Promise<void>;
  /** Why nothing can arrive just now. */
  problem(): string | undefined;
}

const LONGEST_WAIT = 15 * SECOND;

export function createSocket(services: Services, appToken: string): Socket {
  const receiver = new SocketModeReceiver({
    appToken,
    logger: sdkLogger(services.log),
    installerOptions: { clientOptions: clientOptions(services) },
  });
  const { client } = receiver;
  const closing = new AbortController();
  let lastError: string | undefined;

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
