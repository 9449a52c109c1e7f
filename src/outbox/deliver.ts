import type { WebClient } from "@slack/web-api";
import type { PictureBlock } from "../../blocks/layout.ts";
import type { Message } from "../../blocks/message.ts";
import { escapeText } from "../../blocks/text.ts";
import { MINUTE, SECOND } from "../model/clock.ts";
import { failureOf } from "../slack/failures.ts";
import { present } from "../slack/present.ts";
import { upload, uploadPicture } from "../slack/uploads.ts";
import type { SlackRow } from "./claim.ts";
import { hashOf } from "./enqueue.ts";
import type { Sent } from "./rows.ts";

const EVENT_TYPE = "signalbox_message";
/** Allows for our clock being ahead of Slack's. */
const CLOCK_SKEW = 2 * MINUTE;
const PAGES_SEARCHED = 5;

/** Makes Slack show the row's state, or throws Slack's error. */
export async function deliver(client: WebClient, row: SlackRow): Promise<Sent> {
  const { message, file } = row.payload;
  if (file) {
    const channel = await conversationOf(client, row);
    const share = {
      channel,
      threadTs: row.parentTs ?? undefined,
      comment: file.comment && escapeText(file.comment),
    };
    await upload(client, { name: file.name, title: file.title, bytes: Buffer.from(file.content), share });
    return { hash: row.hash, channel };
  }
  const found = row.doubtSince && !row.ts ? await lookUp(client, row, row.doubtSince) : undefined;
  if (found) return found;

  const fileOf = async (picture: PictureBlock): Promise<string> =>
    (row.uploads[hashOf(picture.svg)] ??= await uploadPicture(client, picture));
  return present(message!, fileOf, (form) => (row.ts ? edit(client, row, form) : post(client, row, form)));
}

async function post(client: WebClient, row: SlackRow, { text, blocks }: Message): Promise<Sent> {
  const thread = row.parentTs && { thread_ts: row.parentTs, reply_broadcast: Boolean(row.payload.broadcast) };
  const { channel, ts } = await client.chat.postMessage({
    channel: row.parentChannel ?? row.destination,
    text,
    ...(blocks.length > 0 && { blocks }),
    ...(thread as object),
    metadata: { event_type: EVENT_TYPE, event_payload: { marker: row.marker, hash: row.hash } },
    unfurl_links: false,
    unfurl_media: false,
  });
  return { hash: row.hash, channel, ts };
}

async function edit(client: WebClient, row: SlackRow, { text, blocks }: Message): Promise<Sent> {
  const place = { channel: row.channel!, ts: row.ts! };
  await client.chat.update({ ...place, text, blocks, parse: "none" });
  return { hash: row.hash, ...place };
}

async function conversationOf(client: WebClient, row: SlackRow): Promise<string> {
  if (row.parentChannel) return row.parentChannel;
  if (!/^[UW]/.test(row.destination)) return row.destination;
  return (await client.conversations.open({ users: row.destination })).channel!.id!;
}

/** Looks for a post whose reply was lost. Where the history cannot be read, a duplicate is better than a loss. */
async function lookUp(client: WebClient, row: SlackRow, since: Date): Promise<Sent | undefined> {
  try {
    const channel = await conversationOf(client, row);
    const oldest = ((since.getTime() - CLOCK_SKEW) / SECOND).toFixed(6);
    let cursor: string | undefined;
    for (let page = 0; page < PAGES_SEARCHED; page++) {
      const query = { channel, oldest, cursor, include_all_metadata: true, limit: 200 };
      const { messages = [], response_metadata } = row.parentTs
        ? await client.conversations.replies({ ...query, ts: row.parentTs })
        : await client.conversations.history(query);
      for (const { metadata, ts } of messages) {
        const { marker, hash = "" } = (metadata?.event_payload ?? {}) as { marker?: string; hash?: string };
        if (marker === row.marker) return { hash, channel, ts };
      }
      cursor = response_metadata?.next_cursor;
      if (!cursor) break;
    }
  } catch (error) {
    // While Slack is down the post would fail too. Should only the history keep failing, the post goes ahead.
    if (failureOf(error).kind === "limited") throw error;
    if (failureOf(error).kind === "unsure" && (row.failures < 3 || !(await answers(client)))) throw error;
  }
  return undefined;
}

function answers(client: WebClient): Promise<boolean> {
  return client.auth.test().then(
    () => true,
    () => false,
  );
}
