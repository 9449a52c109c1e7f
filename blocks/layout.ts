import type {
  ActionsBlock,
  AnyBlock,
  Button,
  ContextBlock,
  DividerBlock,
  HeaderBlock,
  MrkdwnElement,
  Overflow,
  PlainTextElement,
  PlainTextOption,
  SectionBlock,
} from "@slack/web-api";
import { type Absent, clipMiddle, Mrkdwn, sourceOf, type Text } from "./text.ts";
import { clip } from "../src/model/text/words.ts";
import type { Message } from "../src/model/message.ts";

export type Block = AnyBlock;
export type Blocks = (Block | Absent | "" | Blocks)[];
export type Control = ActionsBlock["elements"][number];

export interface Choice {
  label: string;
  value: string;
  description?: string | undefined;
}

/** A choice that is shown as its own value. */
export function choiceOf(name: string, description?: string): Choice {
  return { label: name, value: name, description };
}

// Slack's limits, in characters.
const TEXT_LIMIT = 3000;
export const LONGEST_OPTION = 75;
export const LONGEST_BUTTON_VALUE = 2000;

export function flatten(blocks: Blocks): Block[] {
  return blocks.flatMap((block) => (Array.isArray(block) ? flatten(block) : block ? [block] : []));
}

/** Without `verbatim`, Slack would make a ping of a bare @here. It rejects empty text. */
function mrkdwn(text: Text, max = TEXT_LIMIT): MrkdwnElement {
  return { type: "mrkdwn", text: clipMiddle(sourceOf(text), max) || " ", verbatim: true };
}

export function plainText(text: string, max: number): PlainTextElement {
  return { type: "plain_text", text: clip(text, max) || " " };
}

/** Without `expand`, Slack may fold all but the first lines, and with them what a button would confirm. */
export function section(text: Text, accessory?: SectionBlock["accessory"] | Absent): SectionBlock {
  return { type: "section", text: mrkdwn(text), expand: true, ...(accessory && { accessory }) };
}

/** Packs lines into as few sections as will hold them. */
export function sections(rows: (Text | Absent)[]): SectionBlock[] {
  const packed: string[] = [];
  for (const row of rows.map(sourceOf).filter(Boolean)) {
    const last = packed.at(-1);
    if (last !== undefined && last.length + row.length < TEXT_LIMIT) packed[packed.length - 1] += `\n${row}`;
    else packed.push(row);
  }
  return packed.map((source) => section(new Mrkdwn(source)));
}

export function context(...parts: (Text | Absent)[]): ContextBlock | undefined {
  const elements = parts.filter((part): part is Text => sourceOf(part) !== "").map((part) => mrkdwn(part));
  return elements.length > 0 ? { type: "context", elements: elements.slice(0, 10) } : undefined;
}

export function header(text: string): HeaderBlock {
  return { type: "header", text: plainText(text, 150) };
}

export function divider(): DividerBlock {
  return { type: "divider" };
}

/** Slack wants the action ids of one block to differ, so repeats get a suffix, which routing ignores. */
export function actions(...controls: (Control | Absent)[]): ActionsBlock | undefined {
  const seen = new Set<string | undefined>();
  const elements = controls
    .filter((control): control is Control => Boolean(control))
    .map((control, index) => {
      const repeated = seen.has(control.action_id);
      seen.add(control.action_id);
      return repeated ? { ...control, action_id: `${control.action_id}#${index}` } : control;
    });
  return elements.length > 0 ? { type: "actions", elements: elements.slice(0, 25) } : undefined;
}

export interface ButtonOptions {
  style?: "primary" | "danger" | undefined;
  /** A question to ask before the click counts. */
  confirm?: string;
  url?: string;
}

export function button(
  label: string,
  actionId: string,
  value?: unknown,
  options: ButtonOptions = {},
): Button {
  const { style, confirm, url } = options;
  return {
    type: "button",
    text: plainText(label, 75),
    action_id: actionId,
    ...(value !== undefined && value !== "" && { value: encodeValue(value) }),
    ...(style && { style }),
    ...(url && { url }),
    ...(confirm && {
      confirm: {
        title: plainText("Are you sure?", 100),
        text: plainText(confirm, 300),
        confirm: plainText("Yes", 30),
        deny: plainText("No", 30),
      },
    }),
  };
}

function encodeValue(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function option({ label, value, description }: Choice): PlainTextOption {
  return {
    text: plainText(label, 75),
    value,
    ...(description && { description: plainText(description, 75) }),
  };
}

export function overflow(actionId: string, items: ({ label: string; value: unknown } | Absent)[]): Overflow {
  const options = items.flatMap((item) => (item ? option({ ...item, value: encodeValue(item.value) }) : []));
  return { type: "overflow", action_id: actionId, options: options.slice(0, 5) };
}

/** Stands for an image block until it is sent: then it is rendered and uploaded. */
export interface PictureBlock {
  type: "picture";
  svg: string;
  alt: string;
}

export function picture(svg: string, alt: string): PictureBlock {
  return { type: "picture", svg, alt: clip(alt, 2000) };
}

export function isPicture(block: Block): block is PictureBlock {
  return block.type === "picture";
}

export interface Room {
  blocks: number;
  bytes: number;
}

/** Slack documents only the limit on blocks, but has refused messages from about 11,000 characters. */
const MESSAGE_ROOM: Room = { blocks: 50, bytes: 10_000 };
const NOTE_BYTES = 200;

export function message(summary: Text, blocks: Blocks = [section(summary)]): Message {
  return { text: clipMiddle(sourceOf(summary), 1000) || " ", blocks: fit(flatten(blocks), MESSAGE_ROOM) };
}

/** A message that opens with its summary. */
export function headlined(headline: Text, rest: Blocks): Message {
  return message(headline, [section(headline), rest]);
}

function bytesOf(block: Block): number {
  if (isPicture(block)) return Buffer.byteLength(JSON.stringify(block.alt)) + 80;
  return Buffer.byteLength(JSON.stringify(block)) + 1;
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
