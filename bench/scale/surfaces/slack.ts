import { verbs } from "../../../test/support/built-in.ts";
import { type Message, textOf, type View } from "../../../test/support/slack.ts";
import { waitFor } from "../../../test/support/slack-wait.ts";
import { type Spread, spreadOf } from "../../harness/statistics.ts";
import type { Installation } from "../installation.ts";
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
  "digest",
  "report week",
  "report month",
  "why daily-1",
  "show daily-1",
  "logs daily-1",
  "history daily-1",
  `history mds-sync ${MARKET}`,
  "lineage daily-0",
  "trigger",
  "trigger load",
  "rerun",
  "rerun daily-0 today downstream",
  "backfill daily-48 2027-03-01 to 2027-03-04",
  "approvals",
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
];

const isPlaceholder = (surface: Message | View): boolean =>
  "hash" in surface && /Loading|One moment/.test(textOf(surface));

/** From the command until its answer can be read: a message in its channel, or a modal past its loading view. */
export async function timeSlack(installation: Installation, rounds: number): Promise<SlackTimings> {
  const { slack } = installation;
  const stopwatch = new Stopwatch();
  const answers: Record<string, string> = {};
  const firstAck = slack.acks.length;
  let channels = 0;

  async function ask(line: string): Promise<Message | View> {
    // A channel each, so that no command waits for Slack's one post a second or takes another's answer.
    const channel = `C0TIMED${++channels}`;
    slack.workspace.addChannel({ id: channel, name: `timed-${channels}` });
    const admin = slack.as("U0ADMIN", channel);
    await admin.command(`/pipelines ${line}`);
    const shown = (): (Message | View)[] => [
      ...slack.state.messages.all.filter((each) => each.channel === channel),
      ...admin.modals,
    ];
    return waitFor(slack, `an answer to ${line}`, shown, (surface) => !isPlaceholder(surface));
  }

  for (let round = 0; round < rounds; round++) {
    await Promise.all([heldRun(installation), failure(installation)]);
    for (const line of LINES) {
      const answer = await stopwatch.time(line, () => ask(line));
      if (answer) answers[line] = textOf(answer).replaceAll("\n", " ").slice(0, 100);
    }
    await stopwatch.time("App Home", () => slack.as("U0OWNER").openHome());
  }
  const acknowledged = spreadOf(slack.acks.slice(firstAck).map(({ ms }) => ms));
  return { ...stopwatch.timings(verbs.map(({ name }) => name)), acknowledged, answers };
}
