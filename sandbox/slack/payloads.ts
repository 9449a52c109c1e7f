import { extname } from "node:path";
import type { Block } from "./block-kit/surfaces.ts";
import { type Entries, stateValues } from "./forms.ts";
import type { Message } from "./messages.ts";
import type { SlackState } from "./state.ts";
import { isView, type View } from "./views.ts";
import { APP_ID, BOT_ID, BOT_USER_ID, isReady, TEAM_ID } from "./workspace.ts";

/** How Slack describes users, channels, files and messages to an app. */
export type Payload = Record<string, unknown>;

const MIME_TYPES: Record<string, string> = { png: "image/png", csv: "text/csv" };

export function filePayload({ workspace, origin }: SlackState, id: string): Payload {
  const file = workspace.file(id);
  const { name, title, user, bytes } = file;
  const url = `${origin}/files/${id}/${encodeURIComponent(name)}`;
  const filetype = extname(name).slice(1).toLowerCase();
  return {
    id,
    name,
    title,
    user,
    // Both are empty until the file has been processed.
    filetype: isReady(file) ? filetype : "",
    mimetype: isReady(file) ? (MIME_TYPES[filetype] ?? "application/octet-stream") : "",
    size: bytes?.length ?? 0,
    url_private: url,
    url_private_download: url,
    permalink: url,
  };
}

export function messagePayload(state: SlackState, message: Message, withMetadata = true): Payload {
  const { ts, user, text, blocks, thread_ts, metadata, files } = message;
  return {
    type: "message",
    ts,
    user,
    text,
    thread_ts,
    team: TEAM_ID,
    blocks: blocks.length > 0 ? blocks : undefined,
    files: files?.map((id) => filePayload(state, id)),
    metadata: withMetadata ? metadata : undefined,
    ...(user === BOT_USER_ID && { bot_id: BOT_ID, app_id: APP_ID }),
  };
}

export function statePayload(state: SlackState, blocks: Block[], entries: Entries): Payload {
  return { values: stateValues(blocks, entries, (id) => filePayload(state, id)) };
}

export function viewPayload(state: SlackState, view: View): Payload {
  const { user, entries, revision: _revision, channel: _channel, ...content } = view;
  const stack = view.type === "modal" ? state.views.stackOf(user) : [];
  return {
    ...content,
    team_id: TEAM_ID,
    app_id: APP_ID,
    bot_id: BOT_ID,
    root_view_id: stack[0]?.id ?? view.id,
    previous_view_id: stack[stack.indexOf(view) - 1]?.id ?? null,
    state: statePayload(state, view.blocks, entries),
  };
}

/** Where an interaction happened. */
export function containerPayload(state: SlackState, surface: Message | View): Payload {
  if (isView(surface))
    return { container: { type: "view", view_id: surface.id }, view: viewPayload(state, surface) };
  const { channel, ts, thread_ts, ephemeralTo } = surface;
  return {
    container: {
      type: "message",
      channel_id: channel,
      message_ts: ts,
      thread_ts,
      is_ephemeral: Boolean(ephemeralTo),
    },
    channel: { id: channel, name: state.workspace.channels.get(channel)?.name },
    // Slack keeps no copy of an ephemeral message to send back.
    message: ephemeralTo ? undefined : messagePayload(state, surface),
  };
}
