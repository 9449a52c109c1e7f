import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Message } from "../../sandbox/slack/messages.ts";
import {
  type SlackSandbox,
  type SlackSandboxOptions,
  startSlackSandbox,
} from "../../sandbox/slack/sandbox.ts";
import type { Call } from "../../sandbox/slack/state.ts";
import { directChannelId } from "../../sandbox/slack/workspace.ts";
import { TestPerson } from "./slack-person.ts";
import { type Match, refusalsOf, waitFor } from "./slack-wait.ts";

export { buttonsOf, textOf } from "./slack-text.ts";
export type { Message, TestPerson };
export type { View } from "../../sandbox/slack/views.ts";

const MANIFEST = fileURLToPath(new URL("../../manifest.yml", import.meta.url));

/** Wherever a channel is asked for, a user's id means their direct messages. */
export interface TestSlack extends SlackSandbox {
  as(user: string, channel?: string): TestPerson;
  /** Waits for a message in a channel or its threads. */
  message(channel: string, match?: Match<Message>): Promise<Message>;
  /** The channel as it is now, without threads or ephemeral messages. */
  messages(channel: string): Message[];
  thread(parent: Message): Message[];
  ephemerals(user: string): Message[];
  callsTo(method: string): Call[];
  readonly refusals: Call[];
}

export async function startSlack(options: SlackSandboxOptions = {}): Promise<TestSlack> {
  const manifest = existsSync(MANIFEST) ? MANIFEST : undefined;
  const sandbox = await startSlackSandbox({
    manifest,
    fixtures: process.env.SIGNALBOX_BLOCK_FIXTURES,
    ...options,
  });
  const lasting = (channel: string) => sandbox.state.messages.lasting(directChannelId(channel));
  const lastActed = new Map<string, number>();
  return {
    ...sandbox,
    as: (user, channel = "C0GENERAL") => new TestPerson(sandbox, user, channel, lastActed),
    message: (channel, match) => waitFor(sandbox, `a message in ${channel}`, () => lasting(channel), match),
    messages: (channel) => lasting(channel).filter(({ thread_ts }) => !thread_ts),
    thread: (parent) => lasting(parent.channel).filter(({ thread_ts }) => thread_ts === parent.ts),
    ephemerals: (user) => sandbox.state.messages.all.filter(({ ephemeralTo }) => ephemeralTo === user),
    callsTo: (method) => sandbox.calls.filter((call) => call.method === method),
    get refusals() {
      return refusalsOf(sandbox);
    },
  };
}
