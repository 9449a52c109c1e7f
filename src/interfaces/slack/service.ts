import { Router } from "express";
import { DAY, HOUR, later, MINUTE } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { Refusal } from "../../model/errors.ts";
import { slackSenders, UNSENT_KEPT } from "./sender/sender.ts";
import type { Services } from "../../services.ts";
import type { Connection } from "./bolt.ts";
import { slackClient, slackIsOn } from "../../platform/slack/client.ts";
import { failureOf } from "../../platform/slack/failures.ts";
import { progressDuty, staleNoticesDuty } from "./progress/progress.ts";
import { BOT_SCOPES, missingScopes } from "../../platform/slack/scopes.ts";
import { pruneRequests } from "../../../commands/tables/requests.ts";
import { pruneProgress } from "../../scheduler/tables/progress.ts";
import { pruneOutbox } from "../../platform/tables/outbox/messages.ts";
import { slackNamesDuty } from "./names/resolve.ts";
import { releaseNoticesDuty } from "./releases/duty.ts";

/** For this long after its last change, a key still edits its message and still stops a repeat. */
const SENT_KEPT = 120 * DAY;

export interface SlackHealth {
  state: "off" | "connected" | "down";
  detail: string;
}

export interface SlackService {
  duties: Duty[];
  /** In HTTP mode. */
  router?: Router | undefined;
  start(): Promise<void>;
  stop(): Promise<void>;
  health(): SlackHealth;
}

/** `serves`: this process has the slack role. Bolt is loaded only then, and only with a token. */
export function createSlack(services: Services, { serves }: { serves: boolean }): SlackService {
  const { env, log } = services;
  const active = serves && slackIsOn(services);
  let connection: Connection | undefined;
  let tokenProblem: string | undefined;
  let lacking = "";
  let tokenTimer: NodeJS.Timeout | undefined;

  async function checkToken(): Promise<void> {
    try {
      const identity = await (await slackClient(services)).auth.test();
      tokenProblem = undefined;
      const missing = missingScopes(identity.response_metadata?.scopes ?? BOT_SCOPES).join(", ");
      if (missing && missing !== lacking)
        log.warn(`The Slack app lacks the scopes ${missing}. "signalbox doctor" says how to mend it.`);
      lacking = missing;
    } catch (error) {
      const { kind, reason } = failureOf(error);
      if (kind !== "broken" || tokenProblem) return;
      tokenProblem = `Slack refuses SLACK_BOT_TOKEN (${reason}). Messages are kept until it is mended.`;
      log.error(tokenProblem);
    }
  }

  const httpRouter = (): Router =>
    Router().post("/slack/events", (request, response) => {
      if (connection?.receive) connection.receive(request, response);
      else response.sendStatus(503);
    });

  return {
    duties: [
      ...slackSenders(services),
      progressDuty(services),
      staleNoticesDuty(services),
      releaseNoticesDuty(services),
      slackNamesDuty(services),
      tidyDuty(services),
    ],
    router: active && !env.SLACK_APP_TOKEN ? httpRouter() : undefined,
    async start() {
      if (!serves) return;
      if (!active) return log.info("Slack is off: SLACK_BOT_TOKEN is not set. Scheduling goes on without it");
      if (!env.SLACK_APP_TOKEN && !env.SLACK_SIGNING_SECRET) {
        throw new Refusal(
          "invalid",
          "SLACK_BOT_TOKEN needs SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP mode) beside it.",
        );
      }
      connection = await (await import("./bolt.ts")).connect(services);
      void checkToken();
      tokenTimer = setInterval(() => void checkToken(), MINUTE).unref();
    },
    async stop() {
      clearInterval(tokenTimer);
      await connection?.close();
    },
    health() {
      if (!serves) return { state: "off", detail: "This process does not have the slack role." };
      if (!active) return { state: "off", detail: "Slack is off: SLACK_BOT_TOKEN is not set." };
      const problem = tokenProblem ?? (connection ? connection.problem() : "Slack is starting.");
      if (problem) return { state: "down", detail: problem };
      return { state: "connected", detail: env.SLACK_APP_TOKEN ? "Socket Mode" : "HTTP mode" };
    },
  };
}

function tidyDuty(services: Services): Duty {
  return {
    name: "outbox-tidy",
    role: "scheduler",
    every: HOUR,
    async pass(now) {
      await pruneRequests(services, later(now, -UNSENT_KEPT));
      await pruneProgress(services.db, later(now, -SENT_KEPT));
      const more = await pruneOutbox(services.db, later(now, -UNSENT_KEPT), later(now, -SENT_KEPT));
      return more ? now : undefined;
    },
  };
}
