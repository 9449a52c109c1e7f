import { z } from "zod";
import { requireScope } from "../installation.ts";
import type { Message } from "../messages.ts";
import { messagePayload, type Payload } from "../payloads.ts";
import { SlackError } from "../faults.ts";
import type { SlackState } from "../state.ts";
import { type Channel, directChannelId } from "../workspace.ts";
import { flag, listing, type Method, method, pageOf, TIER } from "./method.ts";

const terms = { perMinute: TIER[3] };
const paging = z.object({
  channel: z.string(),
  oldest: z.coerce.number().default(0),
  latest: z.coerce.number().default(Infinity),
  inclusive: flag,
  include_all_metadata: flag,
  limit: z.coerce.number().default(100),
  cursor: z.coerce.number().default(0),
});

function readable(state: SlackState, id: string, access: "read" | "history"): Channel {
  const channel = state.workspace.channelForApp(id);
  requireScope(state.app, `${channel.user ? "im" : channel.private ? "groups" : "channels"}:${access}`);
  if (access === "history" && channel.botIsMember === false) throw new SlackError("not_in_channel");
  return channel;
}

function channelPayload(channel: Channel): Payload {
  const { id, name, user, private: is_private = false, archived = false, botIsMember = true } = channel;
  if (user) return { id, user, is_im: true };
  return { id, name, is_channel: true, is_private, is_archived: archived, is_member: botIsMember };
}

function page(state: SlackState, messages: Message[], args: z.output<typeof paging>): Payload {
  const { oldest, latest, inclusive, cursor, limit } = args;
  const within = messages.filter(({ ts }) =>
    inclusive ? Number(ts) >= oldest && Number(ts) <= latest : Number(ts) > oldest && Number(ts) < latest,
  );
  const end = cursor + Math.min(limit, 999);
  return {
    messages: within
      .slice(cursor, end)
      .map((each) => messagePayload(state, each, args.include_all_metadata ?? false)),
    has_more: end < within.length,
    response_metadata: { next_cursor: end < within.length ? String(end) : "" },
  };
}

export const conversationMethods: Record<string, Method> = {
  "conversations.open": method({ ...terms, scope: "im:write" }, { users: z.string() }, (state, args) => {
    const user = state.workspace.user(args.users);
    if (user.bot) throw new SlackError("cannot_dm_bot");
    if (user.deleted) throw new SlackError("user_disabled");
    return { channel: { id: directChannelId(user.id) } };
  }),

  "conversations.info": method(terms, { channel: z.string() }, (state, args) => ({
    channel: channelPayload(readable(state, args.channel, "read")),
  })),

  "conversations.list": method(
    { scope: "channels:read", perMinute: TIER[2] },
    { ...listing, types: z.string().default("public_channel") },
    (state, args) => {
      const types = args.types.split(",");
      if (types.includes("private_channel")) requireScope(state.app, "groups:read");
      const visible = [...state.workspace.channels.values()].filter(
        ({ user, private: closed, botIsMember = true }) =>
          closed
            ? botIsMember && types.includes("private_channel")
            : !user && types.includes("public_channel"),
      );
      const [channels, more] = pageOf(visible, args);
      return { channels: channels.map(channelPayload), ...more };
    },
  ),

  "conversations.history": method(terms, paging.shape, (state, args) => {
    const all = state.messages.lasting(readable(state, args.channel, "history").id);
    return page(state, all.filter((each) => !each.thread_ts || each.reply_broadcast).reverse(), args);
  }),

  "conversations.replies": method(terms, { ...paging.shape, ts: z.string() }, (state, args) => {
    const all = state.messages.lasting(readable(state, args.channel, "history").id);
    const thread = all.filter(({ ts, thread_ts }) => ts === args.ts || thread_ts === args.ts);
    if (thread.length === 0) throw new SlackError("thread_not_found");
    return page(state, thread, args);
  }),
};
