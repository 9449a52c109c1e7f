import { setTimeout as sleep } from "node:timers/promises";
import type { WebClient } from "@slack/web-api";
import { pictureNotShown } from "../../../../blocks/fallbacks.ts";
import { type Block, context, isPicture, type PictureBlock } from "../../../../blocks/layout.ts";
import { MINUTE, SECOND } from "../../../model/clock.ts";
import { renderPng } from "../../../platform/pictures/svg.ts";
import { failureOf } from "../../../platform/slack/failures.ts";
import { upload } from "../../../platform/slack/files.ts";

// Slack processes an upload after accepting it, for as long as it likes, and until then refuses a block that
// shows it. So words are always sent first, and their picture follows.

export type PictureState =
  | { is: "ready"; fileId: string }
  | { is: "pending" }
  | { is: "failed"; reason: string };

export const PENDING: PictureState = { is: "pending" };
export const NEVER_READY: PictureState = { is: "failed", reason: "Slack did not finish processing it" };

export async function uploadPicture(client: WebClient, picture: PictureBlock): Promise<string> {
  return upload(client, {
    name: "picture.png",
    title: picture.alt.slice(0, 200),
    bytes: await renderPng(picture.svg),
  });
}

/** A file has no MIME type until it has been processed. */
export async function stateOfUpload(client: WebClient, fileId: string): Promise<PictureState> {
  try {
    const { file } = await client.files.info({ file: fileId });
    return file?.mimetype ? { is: "ready", fileId } : PENDING;
  } catch (error) {
    const { kind, reason } = failureOf(error);
    return kind === "limited" || kind === "unsure" ? PENDING : { is: "failed", reason };
  }
}

/** Asks less and less often, for about a minute. */
export async function whenProcessed(client: WebClient, fileId: string): Promise<PictureState> {
  const began = performance.now();
  for (let wait = 250; performance.now() - began < MINUTE; wait = Math.min(2 * wait, 2 * SECOND)) {
    const state = await stateOfUpload(client, fileId);
    if (state.is !== "pending") return state;
    await sleep(wait);
  }
  return NEVER_READY;
}

/** Swaps each picture for its image block, or for a line that says why it is not there. */
export function withPictures(blocks: Block[], states = new Map<Block, PictureState>()): Block[] {
  return blocks.map((block) => {
    if (!isPicture(block)) return block;
    const state = states.get(block) ?? PENDING;
    if (state.is === "ready") return { type: "image", alt_text: block.alt, slack_file: { id: state.fileId } };
    return state.is === "failed"
      ? pictureNotShown(block.alt, state.reason)
      : context("⏳ The picture is on its way.")!;
  });
}

export async function statesOf(
  blocks: Block[],
  stateOf: (picture: PictureBlock) => Promise<PictureState>,
): Promise<Map<Block, PictureState>> {
  const pictures = blocks.filter(isPicture);
  return new Map(await Promise.all(pictures.map(async (each) => [each, await stateOf(each)] as const)));
}

/** The blocks once each of their pictures is ready or has failed. */
export async function withUploadedPictures(client: WebClient, blocks: Block[]): Promise<Block[]> {
  const states = await statesOf(blocks, (picture) =>
    uploadPicture(client, picture).then(
      (fileId) => whenProcessed(client, fileId),
      (error: unknown): PictureState => ({ is: "failed", reason: failureOf(error).reason }),
    ),
  );
  return withPictures(blocks, states);
}
