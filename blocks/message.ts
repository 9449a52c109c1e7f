import { type Block, type Blocks, context, flatten, isPicture, section } from "./layout.ts";
import { clipMiddle, sourceOf, type Text } from "./text.ts";
import type { Message } from "../src/model/message.ts";

export interface Room {
  blocks: number;
  bytes: number;
}

/** Slack states only the count. Messages have been refused from about 11,000 characters. */
const MESSAGE_ROOM: Room = { blocks: 50, bytes: 10_000 };
const NOTE_BYTES = 200;

export function message(summary: Text, blocks: Blocks = [section(summary)]): Message {
  return { text: clipMiddle(sourceOf(summary), 1000) || " ", blocks: fit(flatten(blocks), MESSAGE_ROOM) };
}

function bytesOf(block: Block): number {
  return (
    Buffer.byteLength(JSON.stringify(isPicture(block) ? block.alt : block)) + (isPicture(block) ? 80 : 1)
  );
}

/** Keeps the opening blocks, which say what happened, and the closing buttons, which say what to do. */
export function fit(blocks: Block[], room: Room): Block[] {
  const sizes = blocks.map(bytesOf);
  if (blocks.length <= room.blocks && sizes.reduce((sum, size) => sum + size, 2) <= room.bytes) return blocks;

  const closing = blocks.findLastIndex((block) => block.type === "actions");
  const kept = new Set<number>();
  let bytes = NOTE_BYTES;
  const keep = (index: number): boolean => {
    if (kept.has(index)) return true;
    if (kept.size + 1 >= room.blocks || bytes + sizes[index]! > room.bytes) return false;
    bytes += sizes[index]!;
    kept.add(index);
    return true;
  };
  if (closing >= 0) keep(closing);
  const cut = blocks.findIndex((_, index) => !keep(index));
  return flatten([
    blocks.slice(0, cut),
    context("Some of this is left out to fit Slack's limits."),
    closing > cut && kept.has(closing) && blocks[closing],
  ]);
}
