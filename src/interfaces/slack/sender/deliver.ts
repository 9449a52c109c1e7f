import type { WebClient } from "@slack/web-api";
import { labelledMessage, labelledText } from "../../../../blocks/environment.ts";
import { simplerForms } from "../../../../blocks/fallbacks.ts";
import { isPicture, type PictureBlock } from "../../../../blocks/layout.ts";
import type { Message } from "../../../model/message.ts";
import { escapeText } from "../../../../blocks/text.ts";
import { MINUTE, SECOND } from "../../../model/clock.ts";
import type { Services } from "../../../services.ts";
import { slackClient } from "../../../platform/slack/client.ts";
import { failureOf, refusesContent } from "../../../platform/slack/failures.ts";
import {
  NEVER_READY,
  PENDING,
  type PictureState,
  stateOfUpload,
  statesOf,
  uploadPicture,
  withPictures,
} from "./pictures.ts";
import { upload } from "../../../platform/slack/files.ts";
import type { SlackRow } from "../../../platform/tables/outbox/slack-claims.ts";
import { hashOf } from "../../../platform/outbox/enqueue.ts";
import type { Sent } from "../../../platform/tables/outbox/sending.ts";

const EVENT_TYPE = "signalbox_message";
/** Allows for our clock being ahead of Slack's. */
const CLOCK_SKEW = 2 * MINUTE;
const PAGES_SEARCHED = 5;
/** About two minutes of asking. */
const MOST_PICTURE_CHECKS = 60;
const UPLOAD_TRIES = 3;

/** Makes Slack show the row's state, or throws Slack's error. */
export async function deliver(services: Services, row: SlackRow): Promise<Sent> {
  const client = await slackClient(services);
  const { message, file } = row.payload;
  if (file) {
    const channel = await conversationOf(client, row);
    const share = {
      channel,
      threadTs: row.parentTs ?? undefined,
      comment:
        labelledText(escapeText(file.comment ?? ""), services.project.settings.slack.suffix) || undefined,
    };
    await upload(client, { name: file.name, title: file.title, bytes: Buffer.from(file.content), share });
    return { hash: row.hash, channel };
  }
  const found = row.doubtSince && !row.ts ? await lookUp(client, row, row.doubtSince) : undefined;
  if (found) return { ...found, awaitsPicture: message!.blocks.some(isPicture) };

  const pictures = await statesOf(message!.blocks, (picture) => pictureState(client, row, picture));
  const states = [...pictures.values()];
  const awaitsPicture = states.some((state) => state.is === "pending");
  if (awaitsPicture && row.pictureChecks > 0)
    return { hash: row.hash, channel: row.channel!, ts: row.ts!, awaitsPicture };

  let pictureRefused = states.find((state) => state.is === "failed")?.reason;
  const ready = { ...message!, blocks: withPictures(message!.blocks, pictures) };
  const sent = await present(services, ready, (form) =>
    (row.ts ? edit : post)(client, row, form).catch((error: unknown) => {
      const { kind, reason } = failureOf(error);
      if (kind === "file") pictureRefused = reason;
      throw error;
    }),
  );
  return { ...sent, awaitsPicture, pictureRefused };
}

/** Sends a message in the richest form that Slack accepts. Its pictures must have been dealt with. */
export async function present<Result>(
  { project }: Pick<Services, "project">,
  message: Message,
  send: (form: Message) => Promise<Result>,
): Promise<Result> {
  let refusal: unknown;
  for (const form of formsOf(message)) {
    try {
      return await send(labelledMessage(form, project.settings.slack.suffix));
    } catch (error) {
      if (!refusesContent(error)) throw error;
      refusal = error;
    }
  }
  throw refusal;
}

/** The simpler forms are worked out only if they are needed. */
function* formsOf(message: Message): Generator<Message> {
  yield message;
  yield* simplerForms(message);
}

/** A picture is uploaded once for all the edits of its message, and only after the words have gone. */
async function pictureState(client: WebClient, row: SlackRow, picture: PictureBlock): Promise<PictureState> {
  const key = hashOf(picture.svg);
  if (!row.uploads[key] && row.pictureChecks === 0) return PENDING;
  try {
    const state = await stateOfUpload(client, (row.uploads[key] ??= await uploadPicture(client, picture)));
    return state.is === "pending" && row.pictureChecks > MOST_PICTURE_CHECKS ? NEVER_READY : state;
  } catch (error) {
    const { kind, reason } = failureOf(error);
    const tries = kind === "limited" ? MOST_PICTURE_CHECKS : kind === "unsure" ? UPLOAD_TRIES : 0;
    return row.pictureChecks < tries ? PENDING : { is: "failed", reason };
  }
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

/** Looks for a post that Slack may have accepted without our getting its answer. If it cannot tell, it is posted again. */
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
    const { kind } = failureOf(error);
    if (kind === "limited") throw error;
    if (kind === "unsure" && (row.failures < 3 || !(await answers(client)))) throw error;
  }
  return undefined;
}

function answers(client: WebClient): Promise<boolean> {
  return client.auth.test().then(
    () => true,
    () => false,
  );
}
