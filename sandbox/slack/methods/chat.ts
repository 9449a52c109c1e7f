import { z } from "zod";
import type { Content, Message } from "../messages.ts";
import { messagePayload } from "../payloads.ts";
import { SlackError } from "../faults.ts";
import type { SlackState } from "../state.ts";
import { BOT_USER_ID, type Channel, directChannelId, isMember } from "../workspace.ts";
import { flag, type Method, method, TIER } from "./method.ts";

const scope = "chat:write";
const address = { channel: z.string(), ts: z.string() };
const content = z.object({
  text: z.string().optional(),
  blocks: z.unknown().optional(),
  metadata: z.object({ event_type: z.string(), event_payload: z.record(z.string(), z.unknown()) }).optional(),
  link_names: flag,
  parse: z.string().optional(),
});
const posting = { ...content.shape, channel: z.string(), thread_ts: z.string().optional() };

function contentOf({ text, blocks, metadata, link_names, parse }: z.output<typeof content>): Content {
  // Slack drops metadata whose type has any other character, and still posts the message.
  const kept = metadata && /^[\w-]+$/.test(metadata.event_type) ? metadata : undefined;
  return { text, blocks, metadata: kept, linkNames: link_names === true || parse === "full" };
}

/** Where a post goes, given a channel's id, its name or a user's id. */
export function destination({ workspace, app }: SlackState, target: string): Channel {
  const named = [...workspace.channels.values()].find(
    ({ name, user }) => !user && name === target.replace(/^#/, ""),
  );
  const channel = workspace.channelForApp(named?.id ?? directChannelId(target));
  if (channel.archived) throw new SlackError("is_archived");
  if (channel.user && !app.messagesTab) throw new SlackError("messages_tab_disabled");
  if (channel.user && workspace.user(channel.user).deleted) throw new SlackError("channel_not_found");
  if (channel.botIsMember === false && !app.scopes.includes("chat:write.public"))
    throw new SlackError("not_in_channel");
  return channel;
}

function ownMessage({ workspace, messages }: SlackState, channel: string, ts: string, code: string): Message {
  if (workspace.channelForApp(channel).archived) throw new SlackError("is_inactive");
  const message = messages.find(channel, ts);
  if (message.user !== BOT_USER_ID) throw new SlackError(code);
  return message;
}

export const chatMethods: Record<string, Method> = {
  "chat.postMessage": method(
    { scope, perMinute: 300 },
    { ...posting, reply_broadcast: flag },
    (state, args) => {
      const { thread_ts, reply_broadcast } = args;
      const channel = destination(state, args.channel).id;
      const message = state.messages.post({ channel, thread_ts, reply_broadcast }, contentOf(args));
      return { channel, ts: message.ts, message: messagePayload(state, message) };
    },
  ),

  "chat.postEphemeral": method(
    { scope, perMinute: TIER[4] },
    { ...posting, user: z.string() },
    (state, args) => {
      const channel = destination(state, args.channel);
      if (!state.workspace.users.has(args.user) || !isMember(channel, args.user))
        throw new SlackError("user_not_in_channel");
      const placement = { channel: channel.id, thread_ts: args.thread_ts, ephemeralTo: args.user };
      return { message_ts: state.messages.post(placement, contentOf(args)).ts };
    },
  ),

  "chat.update": method({ scope, perMinute: TIER[3] }, { ...content.shape, ...address }, (state, args) => {
    const { channel, ts, text = "" } = args;
    const message = ownMessage(state, channel, ts, "cant_update_message");
    if (text.length > 4000) throw new SlackError("msg_too_long");
    state.messages.edit(message, contentOf(args));
    return { channel, ts, text: message.text, message: messagePayload(state, message) };
  }),

  "chat.delete": method({ scope, perMinute: TIER[3] }, address, (state, { channel, ts }) => {
    state.messages.remove(ownMessage(state, channel, ts, "cant_delete_message"));
    return { channel, ts };
  }),
};
