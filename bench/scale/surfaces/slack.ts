import { handlers, verbs } from "../../../test/support/built-in.ts";
import { type Spread, spreadOf } from "../../harness/statistics.ts";
import type { Installation } from "../installation.ts";
import type { Deployed } from "./deployed.ts";
import { dailyRunsEnded, type Journey, JOURNEYS } from "./journeys.ts";
import { timeJourney } from "./slack-steps.ts";
import { Stopwatch, type Timings } from "./stopwatch.ts";
import { failure, heldRun, MARKET } from "./subjects.ts";

export interface SlackTimings extends Timings {
  acknowledged: Spread;
  /** How each answer began, to show that it was not merely a quick refusal. */
  answers: Record<string, string>;
}

const LINES = [
  "help",
  "today",
  "today team:team-0",
  `today market:${MARKET}`,
  "today tag:tier1",
  "stale",
  "digest",
  "report week",
  "report month",
  "report last 30 days",
  "why daily-1",
  "why daily-1 last night",
  "show daily-1",
  "logs daily-1",
  "logs chatty",
  "logs mapped load[3]",
  "history daily-1",
  `history mds-sync ${MARKET}`,
  "lineage daily-0",
  "trigger",
  "trigger load",
  "rerun",
  "rerun daily-0 today downstream",
  "backfill daily-48 2027-03-01 to 2027-03-04",
  "approvals",
  "ack fails-0",
  "cancel held",
  "mark fails-0 succeeded",
  "pause team:team-0",
  "resume team:team-0",
  "incidents",
  "subscribe daily-1*",
  "subscriptions",
  "unsubscribe daily-1*",
  "mute daily-2* 2h",
  "unmute daily-2*",
  "onboard-city",
  "markets",
  `markets ${MARKET}`,
  "audit",
  "releases",
  "console",
];

/** From a command, click or submission until its answer can be read. */
export async function timeSlack(
  installation: Installation,
  deployed: Deployed,
  rounds: number,
): Promise<SlackTimings> {
  const { slack } = installation;
  const stopwatch = new Stopwatch();
  const answers: Record<string, string> = {};
  const firstAck = slack.acks.length;

  for (let round = 0; round < rounds; round++) {
    await Promise.all([heldRun(installation), failure(installation)]);
    for (const journey of [...LINES.map((line): Journey => ({ line, steps: [] })), ...JOURNEYS]) {
      await journey.before?.(installation, deployed);
      Object.assign(answers, await timeJourney(slack, stopwatch, journey));
    }
    await dailyRunsEnded(installation);
  }
  const acknowledged = spreadOf(slack.acks.slice(firstAck).map(({ ms }) => ms));
  const expected = [
    ...verbs.map(({ name }) => name),
    ...Object.keys(handlers.actions).map((id) => `click ${id}`),
    ...Object.keys(handlers.views).map((id) => `submit ${id}`),
    ...Object.keys(handlers.options).map((id) => `search ${id}`),
  ];
  return { ...stopwatch.timings(expected), acknowledged, answers };
}
