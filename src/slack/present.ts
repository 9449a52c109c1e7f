import { setTimeout as sleep } from "node:timers/promises";
import { simplerForms } from "../../blocks/fallbacks.ts";
import { isPicture, type PictureBlock } from "../../blocks/layout.ts";
import type { Message } from "../../blocks/message.ts";
import { failureOf } from "./failures.ts";
import { withImages } from "./uploads.ts";

/** Slack processes an upload after accepting it, and until then refuses a block that shows it. */
const PICTURE_WAITS = [500, 1500];

export async function onceProcessed<Result>(
  hasPicture: boolean,
  send: () => Promise<Result>,
): Promise<Result> {
  for (const wait of hasPicture ? PICTURE_WAITS : []) {
    try {
      return await send();
    } catch (error) {
      if (failureOf(error).kind !== "payload") throw error;
      await sleep(wait);
    }
  }
  return send();
}

/** Sends a message in the richest form that Slack accepts. */
export async function present<Result>(
  message: Message,
  fileOf: (picture: PictureBlock) => Promise<string>,
  send: (form: Message) => Promise<Result>,
): Promise<Result> {
  let refusal: unknown;
  // A picture that cannot be made or uploaded must not cost the words around it.
  const blocks = await withImages(message.blocks, fileOf).catch(() => undefined);
  try {
    if (blocks)
      return await onceProcessed(message.blocks.some(isPicture), () => send({ ...message, blocks }));
  } catch (error) {
    if (failureOf(error).kind !== "payload") throw error;
  }
  for (const form of simplerForms(message)) {
    try {
      return await send(form);
    } catch (error) {
      if (failureOf(error).kind !== "payload") throw error;
      refusal = error;
    }
  }
  throw refusal;
}
